import pytest

from turngate import ConfigError, Session


def test_a_misspelt_turn_option_is_named(workspace):
    with Session(workspace) as session, pytest.raises(ConfigError, match="did you mean 'sandbox'"):
        session.start_turn(sandbx="read-only")


@pytest.mark.parametrize(
    ("option", "value", "complaint"),
    [
        ("cwd", None, "the path of a folder"),
        ("private_tmp", "false", "True or False"),
        ("strict_review", "false", "True or False"),
        ("approver", "accept", "a function"),
    ],
)
def test_an_option_of_the_wrong_type_is_named(workspace, option, value, complaint):
    with pytest.raises(ConfigError, match=f"{option} must be {complaint}"):
        Session(**{"cwd": workspace, option: value})


def test_a_calls_approver_must_be_a_function(session):
    with pytest.raises(ConfigError, match="approver must be a function"):
        session.shell("true", approver="accept")
