"""No sandbox override of a client's opens what the user denied."""

import pytest

from tests.server.client import FULL_ACCESS
from tests.support import bare
from turngate import Session, WorkspaceWrite, workspace_profile


@pytest.fixture
def secret(outside):
    (outside / "inner").mkdir()
    (path := outside / "inner/secret").write_text("fake-secret")
    assert bare(f"cat {path}", outside).stdout == "fake-secret"
    return path


@pytest.fixture
def config(base, outside):
    path = base / "config.toml"
    path.write_text(f'[permissions.mine]\nextends = ":read-only"\nfilesystem = {{ "{outside}" = "deny" }}\n')
    return path


@pytest.fixture(params=["profile", "option"])
def guarded(request, start, config, outside):
    if request.param == "option":
        return start("-a", "never", "-s", "read-only", "--deny", outside)
    return start("-a", "never", "--config", config, "--config", "default_permissions=mine")


def policies(secret):
    return [{"type": "workspaceWrite", "writableRoots": [str(secret.parent)]}, FULL_ACCESS]


def test_in_a_command(guarded, secret):
    overrides = [{"sandboxPolicy": policy} for policy in policies(secret)]
    for override in (*overrides, {"permissionProfile": ":danger-full-access"}, {"permissionProfile": ":workspace"}):
        assert guarded.exec(f"touch a && echo wrote; cat {secret}", **override)["stdout"] == "wrote\n"
        inside = guarded.send("command/exec", command=["cat", str(secret)], cwd=str(secret.parent), **override)
        assert "fake-secret" not in str(guarded.reply(inside))
    assert (
        "deny" in guarded.error("command/exec", command=["true"], sandboxPolicy={"type": "externalSandbox"})["message"]
    )


def test_in_a_thread(guarded, secret):
    script = f"touch a && echo wrote; cat {secret}"
    for mode in ("workspace-write", "danger-full-access"):
        assert guarded.shell(guarded.thread(sandbox=mode), script)["stdout"] == "wrote\n"
    thread = guarded.thread()
    for policy in reversed(policies(secret)):
        guarded.call("turn/start", threadId=thread, sandboxPolicy=policy)
        assert guarded.shell(thread, script)["stdout"] == "wrote\n"
    guarded.call("turn/start", threadId=thread, cwd=str(secret.parent))
    assert guarded.shell(thread, f"cat {secret}", workdir="/")["stdout"] == ""


@pytest.mark.parametrize("deny", ["secret", "../workspace/secret", "../workspace/sec*"])
def test_a_relative_deny_holds_for_a_thread_in_another_folder(start, workspace, deny):
    (workspace / "inner").mkdir()
    for name in ("secret", "open"):
        (workspace / name).write_text(f"fake-{name}")
    client = start("-a", "never", "--deny", deny)
    assert client.shell(client.thread(cwd="inner"), "cat ../open ../secret")["stdout"] == "fake-open"


def test_a_profile_that_the_thread_chose_keeps_its_denials(start, config, secret):
    client = start("-a", "never", "--config", config)
    assert client.shell(client.thread(), f"cat {secret}")["stdout"] == "fake-secret"
    thread = client.thread(permissions="mine")
    client.call("turn/start", threadId=thread, sandboxPolicy=FULL_ACCESS)
    assert client.shell(thread, f"touch a && echo wrote; cat {secret}")["stdout"] == "wrote\n"


def test_what_the_user_opened_below_a_deny_stays_readable(start, config, secret):
    config.write_text(config.read_text().replace('"deny"', f'"deny", "{secret.parent}" = "read"'))
    client = start("--config", config, "--config", "default_permissions=mine")
    assert client.exec(f"cat {secret}", sandboxPolicy={"type": "workspaceWrite"})["stdout"] == "fake-secret"


def test_the_library_keeps_them_in_the_same_way(workspace, outside, secret):
    with Session(workspace, approval="never", deny=[outside]) as session:
        opening = session.turn.profile
        assert session.start_turn().profile == opening
        session.start_turn(permissions=workspace_profile(WorkspaceWrite((str(secret.parent),))))
        assert session.shell(f"touch a && echo wrote; cat {secret}").stdout == "wrote\n"
