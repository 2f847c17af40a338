"""An answer reaches no further than its words said."""

import pytest

from tests.grants.asked import grants, succeeded, with_permissions, writes
from turngate import Decision, describe_decision


@pytest.mark.parametrize(
    "input",
    [
        {"command": "touch a", "workdir": "../outside"},
        {"command": "touch a", "workdir": "link"},
        {"command": "cd ../outside && touch a"},
        {"command": "cd $OUT && touch a"},
        {"command": "cd && touch a"},
        {"command": ["bash", "-c", "cd link && touch a"]},
    ],
)
def test_a_saved_answer_stays_in_its_workspace(answering, workspace, outside, input):
    (workspace / "link").symlink_to(outside)
    (workspace / "inner").mkdir()
    session, asked = answering("accept_always", "decline", approval="untrusted")
    succeeded(session.shell("touch a"))
    succeeded(session.shell("cd inner && touch a b"))
    assert session.call("shell", input).status == "declined"
    assert (len(asked), Decision.ACCEPT_ALWAYS in asked[1].available_decisions) == (2, False)


def test_each_lasting_answer_names_what_it_covers(answering, repository, outside):
    session, asked = answering("decline")
    session.shell("git commit --allow-empty -m one")
    session.shell("touch $OUT/a")
    session.call("write_file", {"path": f"{outside}/a", "content": ""})
    session.call("request_permissions", {"permissions": writes(outside)})
    scopes = ["`git commit` with any arguments", "this command", "any change to these files", "any command"]
    assert [describe_decision(request, Decision.ACCEPT_FOR_SESSION) for request in asked] == [
        f"yes, for {scope}, for the rest of this session" for scope in scopes
    ]
    assert describe_decision(asked[-1], Decision.ACCEPT) == "yes, for the rest of this turn"


@pytest.mark.parametrize("folder", [".config/tool", ".local/share/tool"])
def test_a_missing_shared_folder_gives_way_to_the_name_in_it(answering, home, folder):
    session, asked = answering("accept")
    succeeded(session.shell(f"mkdir -p ~/{folder} && echo x > ~/{folder}/a && ! mkdir ~/{folder}/../$RANDOM"))
    assert grants(asked) == [writes(home / folder)]


PLANT = """for path in .config/git/config .config/autostart/a.desktop .config/systemd/user/a.service .local/bin/ls \\
  .local/share/applications/a.desktop; do mkdir -p ~/${path%/*}; echo x > ~/$path; done; true"""
HOME = 'os.environ["HOME"]'


@pytest.mark.parametrize(
    ("script", "rounds"),
    [
        ('d=$HOME/.config; mkdir -p "$d/tool"', [".config/tool"]),
        ('d=$HOME/.local; install -D /dev/null "$d/share/tool/x"', [".local/share/tool"]),
        (
            f"""python3 -c 'import os, pathlib; pathlib.Path({HOME}, ".config", "tool").mkdir(parents=True)'""",
            [".config/tool"],
        ),
        (
            f"""python3 -c 'import os; os.makedirs(os.path.join({HOME}, ".config", "tool"))'""",
            [".config/.keep", ".config/tool"],
        ),
        ("mkdir -p ~/.config/git && echo x > ~/.config/git/ignore", [".config/git/ignore"]),
        ("mkdir -p ~/.config", [".config/.keep"]),
        ("mkdir -p ~/.cache/tool && touch ~/.cache/tool/x", [".cache/tool"]),
    ],
)
def test_a_missing_shared_folder_is_never_granted_whole(answering, home, script, rounds):
    session, asked = answering("accept")
    succeeded(session.shell(f'({script}) || exit; eval "$PLANT"', env={"PLANT": PLANT}))
    assert grants(asked) == [writes(home / path) for path in rounds]
    planted = {"config", "a.desktop", "a.service", "ls", ".keep"}
    assert [path for path in home.rglob("*") if path.name in planted] == []


def test_a_missing_credential_store_is_granted_for_one_call_only(answering, home):
    session, asked = answering("accept_always", "decline")
    succeeded(session.shell("mkdir -p ~/.ssh"))
    assert grants(asked) == [writes(home / ".ssh")]
    assert session.shell("mkdir -p ~/.ssh").attempts[0].additional_permissions.to_dict() == {}


@pytest.mark.parametrize("path", ["~/.config/turngate/hooks.json", "~/.local/state/turngate"])
def test_turngates_own_files_cannot_be_asked_for(answering, path):
    session, asked = answering("accept")
    assert session.shell("true", **with_permissions(write=[path])).status == "forbidden"
    assert session.call("request_permissions", {"permissions": {"write": [path]}}).status == "forbidden"
    assert asked == []
