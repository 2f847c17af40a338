"""A session's options, and how turns change them."""

import pytest

import turngate
from tests.support import Recorder
from turngate import ConfigError, Entry, Profile, Session


@pytest.mark.parametrize(
    ("turns", "approval", "profile"),
    [
        ([], "on-request", ":workspace"),
        ([{"approval": "never"}, {}], "never", ":workspace"),
        ([{"sandbox": "read-only"}, {"approval": "untrusted"}], "untrusted", ":read-only"),
        ([{"sandbox": "read-only"}, {"permissions": ":workspace"}], "on-request", ":workspace"),
        ([{"permissions": ":read-only"}, {"sandbox": "danger-full-access"}], "on-request", ":danger-full-access"),
        ([{"cwd": "../home"}], "on-request", ":read-only"),
        ([{"cwd": "../home"}, {"cwd": "../outside"}], "on-request", ":workspace"),
        ([{"sandbox": "workspace-write"}, {"cwd": "../home"}], "on-request", ":workspace"),
    ],
)
def test_overrides_merge_and_stay(session, turns, approval, profile):
    for overrides in turns:
        session.start_turn(**overrides)
    turn = session.turn
    assert (turn.turn_id, turn.approval.name, turn.profile.name) == (f"t{len(turns) + 1}", approval, profile)


def test_roots_follow_the_folder_until_they_are_named(open_session, workspace, outside, home):
    session = open_session(add_dirs=[home])
    assert session.start_turn(cwd=outside).workspace_roots == (str(outside), str(home))
    session.start_turn(workspace_roots=[workspace])
    assert session.start_turn(cwd=outside).workspace_roots == (str(workspace), str(home))
    assert session.shell("touch a").status == "denied"


def test_a_refused_turn_changes_nothing(session):
    before = session.turn
    with pytest.raises(ConfigError, match="together"):
        session.start_turn(approval="never", sandbox="read-only", permissions=":workspace")
    assert session.turn == before
    assert session.start_turn().approval.name == "on-request"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sandbox": "readonly"}, "did you mean 'read-only'"),
        ({"sandbox": "read-only", "permissions": ":read-only"}, "together"),
        ({"permissions": "workspace"}, "did you mean ':workspace'"),
        ({"permissions": Profile("p", "Managed")}, "kind of profile"),
        ({"permissions": Profile("p", entries=(Entry("/a", "none"),))}, "unknown access"),
        ({"permissions": Profile("p", entries=(Entry("a", "deny"),))}, "starts with /"),
        ({"sandbox": "external-sandbox", "deny": ["a"]}, "cannot be enforced"),
        ({"cwd": "/no/such/folder"}, "does not exist"),
        ({"cwd": None}, "cwd"),
        ({"add_dirs": ["/dev/null"]}, "not a folder"),
        ({"deny": [""]}, "empty"),
        ({"allow_git": "false"}, "True or False"),
        ({"publish_ports": "80"}, "a port is a number"),
        ({"config": 3}, "path of a file"),
        ({"config": "/no/such.toml"}, "such.toml"),
        ({"hooks": [print]}, "path of a file"),
        ({"approver": "accept"}, "function"),
        ({"background": True}, "'end' or 'keep'"),
        ({"limits": {"memory": 1}}, "memory_bytes"),
    ],
)
def test_bad_options(workspace, options, message):
    with pytest.raises(ConfigError, match=message):
        Session(**{"cwd": workspace, **options})


def test_a_denied_name_with_brackets(open_session, workspace):
    (workspace / "[id]").write_text("canary")
    assert open_session().shell(["cat", "[id]"]).stdout == "canary"
    assert open_session(deny=["[id]"]).shell(["cat", "[id]"]).stdout == ""


@pytest.mark.parametrize("next_id", [None, "t1"])
def test_a_turns_grant_ends_with_it_whatever_the_next_is_called(open_session, outside, next_id):
    approver = Recorder("accept", "decline")
    session = open_session(approver=approver)
    wanted = {"write": [str(outside)]}
    session.call("request_permissions", {"permissions": wanted})
    assert session.shell("touch $OUT/a", additional_permissions=wanted).exit_code == 0
    assert len(approver.requests) == 1
    session.start_turn(turn_id=next_id)
    assert session.shell("touch $OUT/b").status == "denied"


def test_every_public_name_loads():
    assert all(getattr(turngate, name) for name in turngate.__all__)


@pytest.mark.parametrize("chosen_in", ["file", "option"])
def test_a_mode_keeps_what_the_users_profile_denies(open_session, outside, chosen_in):
    (outside / "secret").write_text("canary")
    default = 'default_permissions = "mine"\n' if chosen_in == "file" else ""
    profile = f'[permissions.mine]\nextends = ":workspace"\nfilesystem = {{ "{outside}/secret" = "deny" }}\n'
    (outside / "config.toml").write_text(default + profile)
    session = open_session(config=outside / "config.toml", permissions=None if default else "mine")
    for overrides in ({"sandbox": "read-only"}, {"permissions": ":workspace"}, {"sandbox": "danger-full-access"}):
        session.start_turn(**overrides)
        assert session.shell("cat $OUT/secret").stdout == ""
    assert session.shell("touch $OUT/a").exit_code == 0


def test_a_model_is_promised_no_question_that_nobody_would_answer(open_session):
    assert "is asked" not in open_session().describe_permissions()
    assert "is asked" in open_session().describe_permissions(can_ask=True)
    assert "is asked" in open_session(approver=Recorder()).describe_permissions()
