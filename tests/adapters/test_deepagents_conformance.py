"""LangChain's own checks of a sandbox back end, with turngate's defaults."""

import pytest

from tests.adapters.support import require

require("langchain_tests")

from langchain_tests.integration_tests import SandboxIntegrationTests

from turngate.adapters.deepagents import TurngateSandbox

pytestmark = pytest.mark.anyio

OLD_GLOB = "expects the relative paths and folders that `glob` gave in earlier releases of deepagents"
EXPECTED_FAILURES = {
    "test_glob": OLD_GLOB,
    "test_glob_basic_pattern": OLD_GLOB,
    "test_glob_hidden_files_explicitly": OLD_GLOB,
    "test_glob_with_character_class": OLD_GLOB,
    "test_glob_with_directories": OLD_GLOB,
    "test_glob_with_question_mark": OLD_GLOB,
    "test_write_existing_file_fails": "deepagents now tells the model that `write_file` overwrites",
}


class TestDefaults(SandboxIntegrationTests):
    @pytest.fixture
    def sandbox(self, request, open_session):
        if reason := EXPECTED_FAILURES.get(request.node.originalname):
            request.applymarker(pytest.mark.xfail(reason=reason, strict=True, raises=AssertionError))
        return TurngateSandbox(open_session())

    @pytest.fixture
    def sandbox_backend(self, sandbox):
        return sandbox
