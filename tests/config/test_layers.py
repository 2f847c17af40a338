import os
import subprocess
import sys

import pytest

from tests.config.files import hooks_json, run_trust, write
from turngate.config.load import load_settings
from turngate.config.settings import GuardianSettings, Settings
from turngate.errors import ConfigError
from turngate.policy.environment import command_environment
from turngate.policy.limits import Limits


def test_no_files_give_the_defaults_and_import_no_parser(workspace):
    assert load_settings(str(workspace)) == Settings()
    code = (
        "import sys; before = set(sys.modules); from turngate.config import load; load.SYSTEM_FOLDER = '/nonexistent';"
        "load.load_settings('.'); print({'tomllib', 'json', 'msgspec', 'hashlib'} & (set(sys.modules) - before))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=workspace, text=True) == "set()\n"


def test_layers_merge_key_by_key_with_the_later_one_winning(system, user, workspace, outside):
    write(system / "config.toml", 'approval_policy = "never"\n[limits]\nprocesses = 1\ncpu_seconds = 1\nfile_bytes = 1')
    write(user / "config.toml", '\n# mine\napproval_policy = "untrusted"\n[limits]\ncpu_seconds = 2\nfile_bytes = 2')
    write(workspace / ".turngate/config.toml", "[limits]\nfile_bytes = 3\nmemory_bytes = 3")
    run_trust("-C", workspace, "--yes")
    settings = load_settings(str(workspace), config=write(outside / "c.toml", 'limits.memory_bytes = "1.5 GiB"'))
    assert settings.limits == Limits(memory_bytes=3 << 29, processes=1, cpu_seconds=2, file_bytes=3)
    assert settings.approval.name == "untrusted"
    assert settings.origins == {"approval": f"{user}/config.toml:2"}


def test_the_later_layer_picks_the_profile_by_either_key(user, settings_of):
    write(user / "config.toml", 'sandbox_mode = "read-only"\ndefault_permissions = ":danger-full-access"')
    assert settings_of("").profile.name == ":danger-full-access"
    assert settings_of('sandbox_mode = "read-only"').profile.name == ":read-only"


def test_rules_and_hooks_come_in_layer_order_and_are_protected(system, user, workspace, outside):
    rules = [write(path, f"# {path.name}") for path in (system / "rules/z.rules", user / "rules/a.rules")]
    rules += [write(user / "rules/b.rules", "# b.rules"), write(outside / "given.rules", "# given.rules")]
    write(user / "rules/notes.txt", "")
    write(system / "hooks.json", hooks_json("echo system"))
    config = write(user / "config.toml", '[[hooks.PreToolUse]]\n[[hooks.PreToolUse.hooks]]\ncommand = "echo user"')
    hooks = write(outside / "hooks.json", hooks_json("./check.sh"))
    settings = load_settings(str(workspace), rules=rules[-1:], hooks=hooks)
    assert settings.rule_files == tuple((path, f"# {os.path.basename(path)}") for path in rules)
    assert [hook.command for hook in settings.hooks] == ["echo system", "echo user", "./check.sh"]
    assert {*rules, config, hooks, str(user), f"{workspace}/check.sh"} <= set(settings.protected)


def test_a_whole_codex_file_is_read_for_its_permission_keys(settings_of, home, outside):
    settings = settings_of("""
        model = "some-model"
        include_permissions_instructions = false
        allow_login_shell = false
        project_doc_max_bytes = 1
        project_root_markers = [".git"]
        notify = ["notify-send"]
        approvals_reviewer = "guardian_subagent"
        approval_policy = { granular = { sandbox_approval = true, rules = false, mcp_elicitations = false } }
        profile = "build"
        [profiles.build]
        model = "another"
        sandbox_mode = "workspace-write"
        [features]
        network_proxy = true
        [windows]
        sandbox = "elevated"
        [mcp_servers.docs]
        command = "docs"
        default_tools_approval_mode = "prompt"
        [sandbox_workspace_write]
        writable_roots = ["~/out", "beside"]
        network_access = true
        exclude_slash_tmp = true
        [auto_review]
        policy = "No pushes."
        [guardian]
        base_url = "http://127.0.0.1:1/v1"
        timeout = 5
    """)
    assert settings.approval.categories == {"sandbox_approval"}
    assert settings.reviewer == "auto_review"
    assert settings.guardian == GuardianSettings("http://127.0.0.1:1/v1", timeout=5, policy="No pushes.")
    writable = [entry.path for entry in settings.profile.entries if entry.access == "write"]
    assert writable == [":workspace_roots", f"{home}/out", f"{outside}/beside", ":tmpdir"]
    assert settings.profile.network.open
    assert settings.notices == ()


@pytest.mark.parametrize(
    ("table", "kept"),
    [
        ("", {"PATH", "AWS_REGION", "OTHER"}),
        ("ignore_default_excludes = true", {"PATH", "AWS_REGION", "OTHER", "API_TOKEN"}),
        ('inherit = "core"\nset = { A = "1" }', {"PATH", "A"}),
        ('filters = { "aws_*" = "exclude" }', {"PATH", "OTHER"}),
        ('include_only = ["PATH"]', {"PATH"}),
    ],
)
def test_environment_policy(settings_of, table, kept):
    host = dict.fromkeys(("PATH", "AWS_REGION", "OTHER", "API_TOKEN"), "x")
    assert set(command_environment(host, settings_of(f"[shell_environment_policy]\n{table}").environment, {})) == kept


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('model = "m"\naproval_policy = "never"', r":2: aproval_policy: .*'approval_policy'"),
        ('sandboxMode = "read-only"', r":1: sandboxMode: .*'sandbox_mode'"),
        ('sandbox = "read-only"', "'sandbox_mode'"),
        ('ask_for_approval = "never"', "not a permission key"),
        ('sandbox_mode = "readonly"', r":1: sandbox_mode: .*'read-only'"),
        ("network_access = true", r"belongs in \[sandbox_workspace_write\]"),
        ('allowed_sandbox_modes = ["read-only"]', "requirements.toml"),
        ('[tui]\ntheme = "x"\nsandbox_mode = "read-only"', r":3: tui.sandbox_mode: .*move it above"),
        ('[projects."/a"]\nsandbox_mode = "read-only"', r':2: projects."/a".sandbox_mode: '),
        ("[sandbox_workspace_write]\n\nwriteable_roots = []", r":3: .*'writable_roots'"),
        ('[sandbox_workspace_write]\nnetwork_access = "false"', "must be true or false, not 'false'"),
        ('[sandbox_workspace_write]\nwritable_roots = "/a"', "must be a list"),
        ('[sandbox_workspace_write]\nwritable_roots = ["$HOME/a"]', "write the path out"),
        ("approval_policy = { granular = { rule = true } }", "did you mean 'rules'"),
        ("[shell_environment_policy]\nexperimental_use_profile = true", "not supported"),
        ("[limits]\nprocesses = true", "whole number"),
        ('[limits]\nmemory_bytes = "4 gigs"', "4GiB"),
        ('[guardian]\napi_key = "x"', "'api_key_env'"),
        ('[guardian]\nbase_url = "localhost:8080"', "must be a URL"),
        ("[guardian]\ntimeout = nan", "number of seconds"),
        ('profile = "gone"', "gone"),
        ("a =\xa01", r"not valid TOML.*line 1.*found '\\xa0'"),
        pytest.param("a = " + "[" * 5000 + "]" * 5000, "nested", id="deep-array"),
        pytest.param("a." * 100_000 + "a = 1", "nested", id="deep-key"),
        pytest.param("#" * (5 << 20), "larger than 4 MiB", id="large"),
    ],
)
def test_a_mistake_is_named_with_its_place(settings_of, outside, text, message):
    with pytest.raises(ConfigError, match=message) as caught:
        settings_of(text)
    assert str(caught.value).startswith(f"{outside}/config.toml")


def test_a_file_saved_on_windows_reads_the_same(workspace, outside):
    path = outside / "c.toml"
    text = "# café\r\n[limits] # caps\r\nprocesses = 9\r\n\r\n[a]\r\n"
    path.write_bytes(f'sandbox_mode = "read-only"\r\n{text}'.encode("utf-8-sig"))
    settings = load_settings(str(workspace), config=str(path))
    assert (settings.limits.processes, settings.origins) == (9, {"profile": f"{path}:1"})
    path.write_bytes(text.encode("utf-16"))
    with pytest.raises(ConfigError, match="save the file as UTF-8"):
        load_settings(str(workspace), config=str(path))


def test_a_file_that_cannot_be_read_is_an_error_and_not_an_empty_layer(user, workspace):
    with pytest.raises(ConfigError, match=r"gone\.toml: cannot be read"):
        load_settings(str(workspace), config=f"{workspace}/gone.toml")
    user.mkdir(parents=True)
    (user / "hooks.json").symlink_to("moved.json")
    with pytest.raises(ConfigError, match="link to nothing"):
        load_settings(str(workspace))


def test_the_hosts_of_codexs_proxy_feature_are_not_left_open(settings_of):
    text = """
        sandbox_workspace_write.network_access = true
        [features.network_proxy]
        enabled = true
        domains = { "example.com" = "allow" }
    """
    with pytest.raises(ConfigError, match=r"features\.network_proxy\.domains: .* move it to \[permissions"):
        settings_of(text)
    assert settings_of(text.replace("enabled = true", "enabled = false")).workspace_write.network_access


def test_a_misspelt_policy_for_the_reviewer_is_an_error(settings_of):
    assert settings_of('[auto_review]\npolicy = "a"\nother = 1').guardian.policy == "a"
    with pytest.raises(ConfigError, match="did you mean 'policy'"):
        settings_of('[auto_review]\npolcy = "No pushes."')
