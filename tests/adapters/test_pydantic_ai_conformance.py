"""Pydantic AI's own checks of a workspace back end, with turngate's defaults."""

import shutil

import pytest

from tests.adapters.support import require

require("pydantic_ai")

from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite

from turngate.adapters.pydantic_ai import TurngateWorkspace

DETACHED = "test_a_backend_attached_by_ref_reaches_a_detached_process"


@pytest.fixture
async def open_workspace():
    opened = []

    def open_one(folder, **options):
        opened.append(TurngateWorkspace(folder, **options))
        return opened[-1]

    yield open_one
    for workspace in opened:
        await workspace.aclose()


class TestDefaults(WorkspaceBackendSuite):
    @pytest.fixture
    def backend(self, request, open_workspace, workspace):
        if request.node.originalname == DETACHED:
            pytest.xfail("what a command leaves running is ended, unless background='keep', which is checked below")
        return open_workspace(workspace)

    @pytest.fixture
    def fresh_backend(self, open_workspace, workspace):
        return lambda: open_workspace(workspace)

    @pytest.fixture
    def attach_backend(self, open_workspace):
        return lambda ref: open_workspace(ref.id)

    @pytest.fixture
    def destroy_environment(self):
        async def destroy(backend):
            shutil.rmtree(await backend.working_dir())

        return destroy


@pytest.mark.anyio
async def test_a_detached_process_lives_on_when_background_is_kept(open_workspace, workspace):
    check = getattr(WorkspaceBackendSuite(), DETACHED)
    await check(open_workspace(workspace, background="keep"), lambda ref: open_workspace(ref.id), True)
