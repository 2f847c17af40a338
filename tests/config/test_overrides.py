import pytest

from turngate import ConfigError, Session


@pytest.mark.parametrize("item", ["sandbox_mode=read-only", 'sandbox_mode="read-only"', " sandbox_mode = 'read-only' "])
def test_a_setting_comes_above_the_given_file(workspace, item):
    (config := workspace / "config.toml").write_text('sandbox_mode = "danger-full-access"\napproval_policy = "never"')
    turn = Session(workspace, config=config, config_overrides=[item]).turn
    assert (turn.profile.mode, turn.approval.name) == ("read-only", "never")


def test_the_last_setting_wins_and_tables_merge(workspace, outside):
    items = [f"sandbox_workspace_write.{item}" for item in ("network_access=false", f'writable_roots=["{outside}"]')]
    profile = Session(workspace, config_overrides=[*items, "sandbox_workspace_write.network_access=true"]).turn.profile
    assert profile.network.open
    assert str(outside) in [entry.path for entry in profile.entries]


@pytest.mark.parametrize("text", ['a "b" \\c', "1 # kept", "1\nsandbox_mode='danger-full-access'", "é=😀"])
def test_plain_text_stays_text(workspace, text):
    with Session(workspace, config_overrides=[f"shell_environment_policy.set.WORDS={text}"]) as session:
        assert session.shell('printf %s "$WORDS"').stdout == text


@pytest.mark.parametrize(
    ("item", "cause"),
    [("sandbox_mode", "KEY=VALUE"), ("sandbox_mode=readonly", "--config sandbox_mode"), ("a=[1,", "not valid TOML")],
)
def test_a_bad_setting_is_named(workspace, item, cause):
    with pytest.raises(ConfigError, match=cause):
        Session(workspace, config_overrides=[item])
