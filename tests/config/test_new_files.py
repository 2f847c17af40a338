"""Files that appear in the user's folder after a session has started."""

import pytest

from tests.config.files import write
from tests.support import bare
from turngate import Session


@pytest.mark.parametrize(
    ("link", "planted"), [("turngate", "hooks.json"), ("turngate", "config.toml"), ("turngate/rules", "new.rules")]
)
def test_a_command_cannot_add_one_through_a_link_into_the_workspace(home, workspace, link, planted):
    (workspace / "dotfiles").mkdir()
    (home / ".config" / link).parent.mkdir(parents=True, exist_ok=True)
    (home / ".config" / link).symlink_to(workspace / "dotfiles")
    with Session(workspace) as session:
        assert session.shell(f"touch dotfiles/{planted}").status == "denied"
    assert not (home / ".config" / link / planted).exists()
    bare(f"touch dotfiles/{planted}", workspace)
    assert (home / ".config" / link / planted).exists()


def test_only_the_user_can_create_the_folder_and_it_counts_from_the_next_session(home, workspace):
    (home / ".config").mkdir(exist_ok=True)
    with Session(workspace, add_dirs=[home / ".config"]) as session:
        assert session.shell("mkdir ~/.config/other").exit_code == 0
        assert session.shell("mkdir ~/.config/turngate").status == "denied"
        write(home / ".config/turngate/rules/a.rules", 'prefix_rule(["id"], decision="forbidden")')
        assert session.shell(": > ~/.config/turngate/rules/a.rules").status == "denied"
    with Session(workspace) as session:
        assert session.shell("id").status == "forbidden"
