"""Configuration, trust and requirements, as a session and its real sandbox obey them."""

import subprocess

import pytest

from tests.config.files import hooks_json, run_trust, write
from turngate import Decision, Session
from turngate.errors import ConfigError


def accept(request):
    return Decision.ACCEPT


def test_a_named_profile_is_enforced(workspace, outside, user):
    write(workspace / "a.env", "hunter2")
    write(
        user / "config.toml",
        f"""
        default_permissions = "dev"
        shell_environment_policy.set = {{ GREETING = "hello" }}
        [permissions.dev]
        extends = ":workspace"
        filesystem = {{ "{outside}" = "write", ":workspace_roots" = {{ "**/*.env" = "deny" }} }}
        """,
    )
    with Session(cwd=workspace, approver=accept) as session:
        assert session.shell(f"echo $GREETING > {outside}/a").approvals == []
        assert "hunter2" not in session.shell("cat a.env").stdout
    assert (outside / "a").read_text() == "hello\n"


def test_a_project_opens_nothing_until_trusted_or_after_a_change(workspace, outside):
    def writes(name):
        with Session(cwd=workspace) as session:
            session.shell(f"touch {outside}/{name}")
        return (outside / name).exists()

    config = f'sandbox_workspace_write.writable_roots = ["{outside}"]'
    write(workspace / ".turngate/config.toml", config)
    assert not writes("before")
    run_trust("-C", workspace, "--yes")
    assert writes("trusted")
    write(workspace / ".turngate/config.toml", f"{config} # changed")
    assert not writes("changed")


@pytest.mark.parametrize(
    "script",
    [
        "echo 'touch changed' > tools/check.sh",
        "mv tools old && mkdir tools && echo 'touch changed' > tools/check.sh",
        "echo 'touch changed' > tools/later.sh",
        "echo '{}' > hooks.json",
    ],
)
def test_a_command_cannot_change_what_runs_outside_the_sandbox(workspace, script):
    def contents():
        paths = (workspace / name for name in ("tools/check.sh", "tools/later.sh", "hooks.json"))
        return [path.exists() and path.read_text() for path in paths]

    write(workspace / "tools/check.sh", "true")
    hooks = write(workspace / "hooks.json", hooks_json("sh tools/check.sh", "sh tools/later.sh || true"))
    before = contents()
    with Session(cwd=workspace, hooks=hooks) as session:
        assert session.shell(script).exit_code != 0
        assert session.shell("touch tools/other").exit_code == 0
    assert contents() == before
    subprocess.run(script, shell=True, cwd=workspace, check=True)
    assert contents() != before


def test_requirements_bound_options_and_turns(system, workspace):
    write(system / "requirements.toml", 'allowed_approval_policies=["on-request"]\nallowed_sandbox_modes=["read-only"]')
    with pytest.raises(ConfigError, match=r"requirements\.toml"):
        Session(cwd=workspace, sandbox="danger-full-access")
    with Session(cwd=workspace, approver=accept) as session:
        for override in ({"approval": "never"}, {"sandbox": "workspace-write"}, {"permissions": ":workspace"}):
            with pytest.raises(ConfigError, match=r"requirements\.toml"):
                session.start_turn(**override)
        assert session.shell("touch a").status == "denied"
        assert session.shell("touch a", additional_permissions={"file_system": {"write": ["."]}}).status == "forbidden"
    assert not (workspace / "a").exists()


def test_requirements_bound_answers_and_rules(system, user, workspace, outside):
    write(
        system / "requirements.toml",
        """
        allowed_sandbox_modes = ["read-only", "workspace-write"]
        rules.prefix_rules = [{ pattern = [{ token = "mkdir" }], decision = "forbidden" }]
        """,
    )
    write(user / "config.toml", "allow_rules_lift_sandbox = true")
    write(user / "rules/a.rules", 'prefix_rule(pattern=[["mkdir", "touch"]])')
    with Session(cwd=workspace, approval="on-failure", approver=lambda _: Decision.ACCEPT_UNSANDBOXED) as session:
        assert session.shell("mkdir a").status == "forbidden"
        session.shell(f"touch {outside}/a")
        session.shell(f"echo > {outside}/b", sandbox_permissions="require_escalated")
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize("reopen", ["nothing", ("root"), ("link")])
def test_nothing_reopens_a_required_deny(system, user, workspace, outside, reopen):
    secret = write(outside / "vault/inner/secret", "hunter2")
    write(system / "requirements.toml", f'permissions.filesystem.deny_read = ["{outside}/vault"]')
    (outside / "link").symlink_to("vault/inner")
    if reopen == "link":
        write(user / "config.toml", f'sandbox_workspace_write.writable_roots = ["{outside}/link"]')
    add_dirs = [outside / "vault/inner"] if reopen == "root" else []
    with Session(cwd=workspace, add_dirs=add_dirs, approver=accept) as session:
        assert session.shell(f"echo ran; cat {secret}").stdout == "ran\n"


def test_required_host_lists_bound_options_and_rules(system, user, workspace):
    write(system / "requirements.toml", "experimental_network.managed_allowed_domains_only = true")
    write(user / "rules/a.rules", 'network_rule(host="a.test", protocol="https", decision="allow")')
    with Session(cwd=workspace) as session:
        assert session.start_turn().profile.network.allow == ()
    with pytest.raises(ConfigError, match=r"requirements\.toml"):
        Session(cwd=workspace, allow_hosts=["b.test"])


def test_only_managed_hooks_leaves_no_room_for_callables(system, workspace):
    write(system / "requirements.toml", "allow_managed_hooks_only = true")
    with pytest.raises(ConfigError, match=r"requirements\.toml"):
        Session(cwd=workspace, hooks={"PermissionRequest": [print]})
