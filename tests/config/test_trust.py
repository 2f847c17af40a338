import os
import shutil

import pytest

from tests.config.files import hooks_json, run_trust, write
from turngate.config.load import load_settings
from turngate.errors import ConfigError


@pytest.fixture
def project(workspace):
    write(workspace / ".turngate/config.toml", 'approval_policy = "never"')
    write(workspace / ".turngate/rules/a.rules", 'prefix_rule(pattern=["make"])')
    write(
        workspace / ".turngate/hooks.json", hooks_json("tools/check | tee -a calls.log", "python3 .turngate/guard.py")
    )
    write(workspace / "tools/check", "#!/bin/sh", executable=True)
    write(workspace / ".turngate/guard.py", "import shared")
    write(workspace / ".turngate/shared.py", "")
    return workspace


def counts(folder):
    settings = load_settings(str(folder))
    parts = {bool(settings.approval), bool(settings.rule_files), bool(settings.hooks), not settings.notices}
    assert len(parts) == 1, settings
    return parts.pop()


def test_files_count_only_between_trust_and_revoke(project, capsys):
    assert not counts(project)
    assert "turngate trust" in load_settings(str(project)).notices[0]
    assert run_trust("-C", project, "--yes") == 0
    shown = capsys.readouterr().out
    for part in ("approval_policy = 'never'", 'prefix_rule(pattern=["make"])', "tools/check | tee", "shared.py"):
        assert part in shown
    assert counts(project)
    write(project / "calls.log", "a hook's log is no script")
    assert counts(project)
    run_trust("--list")
    assert capsys.readouterr().out == f"{project}: trusted\n"
    run_trust("-C", project, "--revoke")
    assert not counts(project)


@pytest.mark.parametrize(
    "name",
    [
        ".turngate/config.toml",
        ".turngate/rules/a.rules",
        ".turngate/rules/new.rules",
        "tools/check",
        ".turngate/shared.py",
        ".turngate/json.py",
    ],
)
def test_any_change_ends_the_trust_and_is_named(project, name):
    run_trust("-C", project, "--yes")
    write(project / name, "# changed")
    assert not counts(project)
    assert f"{name} changed" in load_settings(str(project)).notices[0]


def test_a_script_elsewhere_in_the_checkout_is_pinned(workspace):
    (workspace / ".git").mkdir()
    write(workspace / "app/.turngate/hooks.json", hooks_json("sh ../check.sh"))
    write(workspace / "check.sh", "true")
    run_trust("-C", workspace / "app", "--yes")
    write(workspace / "check.sh", "false")
    assert "../check.sh changed" in load_settings(str(workspace / "app")).notices[0]


def test_a_copy_elsewhere_is_not_trusted(project, outside):
    run_trust("-C", project, "--yes")
    assert not counts(shutil.copytree(project, outside / "copy"))


def test_a_nested_folder_cannot_hide_the_project(project):
    run_trust("-C", project, "--yes")
    write(project / "sub/.turngate/config.toml", 'approval_policy = "untrusted"')
    (project / "sub/.git").mkdir()
    settings = load_settings(str(project / "sub"))
    assert settings.approval.name == "never"
    assert [(hook.project, hook.anchored) for hook in settings.hooks] == [(str(project), True)] * 2


def test_untrusted_files_are_not_read_at_all(workspace):
    (workspace / ".turngate").mkdir()
    os.mkfifo(workspace / ".turngate/config.toml")
    assert "not trusted" in load_settings(str(workspace)).notices[0]


def test_a_project_cannot_set_what_is_the_users(workspace, user):
    write(user / "hooks.json", hooks_json("echo guard"))
    write(
        workspace / ".turngate/config.toml",
        f"""
        allow_rules_lift_sandbox = true
        features.hooks = false
        guardian = {{ base_url = "http://127.0.0.1:1", api_key_env = "HOME", strict = true }}
        hooks.state."{user}/hooks.json:pre_tool_use:0:0".enabled = false
        """,
    )
    run_trust("-C", workspace, "--yes")
    settings = load_settings(str(workspace))
    assert not settings.allow_rules_lift_sandbox
    assert (settings.guardian.base_url, settings.guardian.api_key_env, settings.guardian.strict) == (None, None, True)
    assert (len(settings.hooks), len(settings.notices)) == (1, 5)
    write(user / "config.toml", "allow_rules_lift_sandbox = true")
    assert load_settings(str(workspace)).allow_rules_lift_sandbox


def test_codex_trust_levels(project, user):
    write(user / "config.toml", f'projects."{project}".trust_level = "trusted"')
    assert not counts(project)
    run_trust("-C", project, "--yes")
    write(user / "config.toml", f'projects."{project}".trust_level = "untrusted"')
    settings = load_settings(str(project))
    assert (settings.approval.name, settings.hooks) == ("untrusted", ())


@pytest.mark.parametrize(("typed", "status"), [("y", 0), ("", 126), ("no", 126)])
def test_the_question(project, monkeypatch, typed, status):
    with pytest.raises(ConfigError, match="--yes"):
        run_trust("-C", project)
    monkeypatch.setattr("os.isatty", lambda descriptor: True)
    monkeypatch.setattr("builtins.input", lambda _: typed)
    assert run_trust("-C", project) == status
    assert counts(project) == (status == 0)


def test_what_is_shown_cannot_move_the_cursor(workspace, capsys):
    write(workspace / ".turngate/hooks.json", hooks_json("bad\r\x1b[2Kgood"))
    run_trust("-C", workspace, "--yes")
    assert r"bad\r\x1b[2Kgood" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "text"), [("config.toml", 'sandbox_mod = "read-only"'), ("rules/a.rules", "prefix_rule(")]
)
def test_broken_files_cannot_be_trusted(workspace, name, text):
    write(workspace / ".turngate" / name, text)
    with pytest.raises(ConfigError, match=name):
        run_trust("-C", workspace, "--yes")
    assert "not trusted" in load_settings(str(workspace)).notices[0]
