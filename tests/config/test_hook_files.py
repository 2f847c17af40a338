import json

import pytest

from tests.config.files import hooks_json, write
from turngate.config.load import load_settings
from turngate.errors import ConfigError


@pytest.fixture
def load(workspace, outside):
    return lambda text: load_settings(str(workspace), hooks=write(outside / "hooks.json", text))


def test_a_claude_code_settings_file(load):
    group = {"matcher": "Bash | Edit", "hooks": [{"type": "command", "command": "true", "statusMessage": "..."}]}
    settings = load(json.dumps({"model": "m", "hooks": {"PostToolUse": [group], "Stop": [{"hooks": []}]}}))
    assert [hook[:4] for hook in settings.hooks] == [("PostToolUse", "Bash|Edit", "true", 600)]
    assert "hooks.Stop: is not run" in settings.notices[0]


def test_the_user_can_switch_hooks_off(user, workspace):
    path = write(user / "hooks.json", hooks_json("echo 0", "echo 1"))
    write(user / "config.toml", f'hooks.state."{path}:pre_tool_use:0:0".enabled = false')
    assert [hook.command for hook in load_settings(str(workspace)).hooks] == ["echo 1"]
    write(user / "config.toml", "features.hooks = false")
    assert load_settings(str(workspace)).hooks == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (hooks_json("true", event="PreToolUs"), "did you mean 'PreToolUse'"),
        (hooks_json("true", matcher="Bash("), r"PreToolUse\[0\].matcher: is not a regular expression"),
        (hooks_json("true", matcher="Bash(git push*)"), "name only"),
        (hooks_json("true", matcher="Bash."), "did you mean 'Bash'"),
        (hooks_json("true", type="prompt"), "not supported"),
        (hooks_json("true", timout=1), "did you mean 'timeout'"),
        (hooks_json("true", timeout=0), "number of seconds"),
        (hooks_json(" "), "must not be empty"),
        ('{"PreToolUse": []}', 'no "hooks" key'),
        ('{"hooks": {"PreToolUse": [{"command": "true"}]}}', "must be written"),
        ('{"hooks": {"PreToolUse": [], "PreToolUse": []}}', "given twice"),
        ('{"hooks": {},}', "not valid JSON.*line 1"),
        ("[]", "must be a table"),
    ],
)
def test_a_hook_that_would_not_run_is_an_error(load, text, message):
    with pytest.raises(ConfigError, match=f"hooks.json: .*{message}"):
        load(text)


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("./bin/guard --fast >> log.txt 2>&1", ["bin/guard"]),
        ("X=1 sh -e plain", ["plain"]),
        ('python3 "$CLAUDE_PROJECT_DIR"/not/yet.py', ["not/yet.py"]),
        ('"$(git rev-parse --show-toplevel)/bin/guard"', ["bin/guard"]),
        ("cd bin && timeout 5 ./guard", ["bin/guard"]),
        ("bash -c 'cat | bin/guard'", ["bin/guard"]),
        ("true\n. plain # it's sourced", ["plain"]),
        ("jq -f plain | tee -a log.txt", ["plain"]),
        ("""python3 -c 'print("a/b")'; grep -q 'rm -rf /' log.txt""", []),
    ],
)
def test_the_scripts_that_a_command_names_are_protected(load, workspace, command, scripts):
    write(workspace / "bin/guard", "", executable=True)
    write(workspace / "plain", "")
    write(workspace / "log.txt", "")
    (workspace / ".git").mkdir()
    inside = [path for path in load(hooks_json(command)).protected if path.startswith(str(workspace))]
    assert inside == [f"{workspace}/{script}" for script in scripts]
