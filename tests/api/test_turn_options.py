import pytest

from turngate import ConfigError, Session


def test_a_misspelt_turn_option_is_named(workspace):
    with Session(workspace) as session, pytest.raises(ConfigError, match="did you mean 'sandbox'"):
        session.start_turn(sandbx="read-only")
