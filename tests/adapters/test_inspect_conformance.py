"""Inspect's own checks of a sandbox provider, with turngate's defaults."""

import pytest

from tests.adapters.support import require

require("inspect_ai")

from inspect_ai.util._sandbox import self_check

from turngate.adapters.inspect import TurngateSandboxEnvironment

pytestmark = pytest.mark.anyio

# The checks about other users are left out, because they add and remove accounts.
globals().update(
    {name: check for name, check in vars(self_check).items() if name.startswith("test_") and not name.endswith("_user")}
)


@pytest.fixture
async def sandbox_env():
    environments = await TurngateSandboxEnvironment.sample_init("conformance", None, {})
    yield environments["default"]
    await TurngateSandboxEnvironment.sample_cleanup("conformance", None, environments, False)
