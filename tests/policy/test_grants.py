import pytest
from hypothesis import given
from hypothesis import strategies as st

from turngate.policy import operations as op
from turngate.policy.access import DENY, HIDDEN, READ, WRITE, AccessTable
from turngate.policy.defaults import SYSTEM_FOLDERS
from turngate.policy.denials import Refusal
from turngate.policy.grants import MOST_GRANTED_PATHS, Surroundings, past_shared_folders, smallest_grant
from turngate.policy.paths import is_within
from turngate.policy.permissions import Permissions
from turngate.policy.profiles import NetworkPolicy

HOME, ROOT, STATE = "/home/me", "/home/me/code/app", "/home/me/.local/state/turngate"
GIT = f"{ROOT}/.git"
RULES = {"/": READ, ROOT: WRITE, GIT: READ, f"{HOME}/.ssh": HIDDEN, f"{HOME}/secret": DENY, STATE: HIDDEN}
PLACE = Surroundings(AccessTable(RULES), HOME, (ROOT,), {GIT: GIT}, (STATE,), NetworkPolicy(deny=("10.0.0.9",)))


def grant(refusals, earlier=()):
    return smallest_grant([Refusal(*refusal) for refusal in refusals], PLACE, Permissions(write=list(earlier)))


@pytest.mark.parametrize(
    ("operation", "target", "granted"),
    [
        (op.CREATE, f"{HOME}/reports/junit.xml", f"{HOME}/reports"),
        (op.MODIFY, f"{HOME}/reports/junit.xml", f"{HOME}/reports/junit.xml"),
        (op.REMOVE, f"{HOME}/reports/junit.xml", f"{HOME}/reports/junit.xml"),
        (op.MAKE_FOLDER, f"{HOME}/reports/today", f"{HOME}/reports/today"),
        (op.MAKE_FOLDER, f"{HOME}/reports/tmp.a1B2c3D4e5", f"{HOME}/reports"),
        (op.CREATE, f"{HOME}/.gitconfig.lock", f"{HOME}/.gitconfig"),
        (op.CREATE, f"{HOME}/.local/bin/tool", f"{HOME}/.local/bin/tool"),
        (op.CREATE, f"{HOME}/.ssh/known_hosts", f"{HOME}/.ssh/known_hosts"),
        (op.CREATE, f"{HOME}/code/notes", f"{HOME}/code/notes"),
        (op.CREATE, "/etc/cron.d/job", "/etc/cron.d/job"),
        (op.CREATE, "/usr/local/bin/tool", "/usr/local/bin/tool"),
        (op.CREATE, "/file", "/file"),
        (op.CREATE, f"{GIT}/index.lock", GIT),
        (op.CREATE, f"{GIT}/config.lock", f"{GIT}/config"),
        (op.CREATE, f"{GIT}/modules/lib/hooks/pre-push", f"{GIT}/modules/lib/hooks"),
        (op.CREATE, f"{HOME}/sedAb12Cd", f"{HOME}/sedAb12Cd"),
        (op.MAKE_FOLDER, f"{HOME}/tmp_results", f"{HOME}/tmp_results"),
        (op.ATTRIBUTES, HOME, None),
        (op.REMOVE_TREE, "/usr/local", None),
        (op.MODIFY, "/proc/sys/vm/swappiness", None),
        (op.MODIFY, f"{STATE}/answers.json", None),
        (op.MODIFY, f"{HOME}/secret", None),
    ],
)
def test_one_refused_write(operation, target, granted):
    assert grant([(operation, target)]) == Permissions(write=[granted] if granted else [])


def test_connections():
    refusals = [(op.UNIX_SOCKET, "/run/db.sock"), (op.TCP, "127.0.0.1:5432")]
    never = [(op.TCP, "10.0.0.9:80"), (op.TCP, "169.254.7.7:80"), (op.UDP, "10.0.0.1:123")]
    assert grant([*refusals, *never]) == Permissions(connect=["/run/db.sock", "127.0.0.1:5432"])


def test_a_second_name_in_one_folder_asks_for_the_folder():
    assert grant([(op.REMOVE, "/srv/old/b")], ["/srv/old/a"]).write == ["/srv/old"]
    assert grant([(op.MAKE_FOLDER, "/srv/old/b")], ["/srv/old/a/deep"]).write == ["/srv/old/b"]


def test_a_second_random_name_in_the_home_folder_is_not_asked_for():
    assert not grant([(op.CREATE, f"{HOME}/.rc.Zy98Xw")], [f"{HOME}/.rc.Ab12Cd"])
    assert not grant([(op.CREATE, f"{HOME}/sedZy98Xw")], [f"{HOME}/sedAb12Cd"])
    assert grant([(op.CREATE, f"{HOME}/.rc.backup2")], [f"{HOME}/.rc.backup1"])


def test_a_journal_comes_with_its_database():
    assert grant([(op.MODIFY, "/srv/db/app"), (op.CREATE, "/srv/db/app-wal")]).write == ["/srv/db/app"]


def test_many_files_of_a_git_folder_do_not_become_their_folder():
    later = tuple(f"{GIT}/modules/{n}" for n in range(9))
    refusal = Refusal(op.CREATE, f"{GIT}/index.lock", followed_by=(*later, HOME, f"{HOME}/secret", f"{STATE}/a"))
    assert smallest_grant([refusal], PLACE, Permissions()).write == [GIT, *later]


@pytest.mark.parametrize(
    ("missing", "tried", "script", "granted"),
    [
        (".config", [".config/tool/deep"], "cat ~/.config/other", ".config/tool"),
        (".config", [], "mkdir -p ~/.config/tool", ".config/tool"),
        (".config", [], "mkdir -p ~/.config/tool$n", ".config/.keep"),
        (".config", [".config/systemd/user"], "", ".config/systemd/user/.keep"),
        (".local", [".local/share/tool"], "", ".local/share/tool"),
        (".tool", [".tool/.git"], "", ".tool"),
    ],
)
def test_a_missing_folder(missing, tried, script, granted):
    refusal = Refusal(op.MAKE_FOLDER, f"{HOME}/{missing}", followed_by=tuple(f"{HOME}/{path}" for path in tried))
    inner = past_shared_folders([refusal], PLACE._replace(script=script))
    assert smallest_grant(inner, PLACE, Permissions()).write == [f"{HOME}/{granted}"]


def test_many_files_become_their_folder_but_never_the_home_folder():
    assert grant([(op.MODIFY, f"/srv/site/{n}") for n in range(5)]).write == ["/srv/site"]
    assert len(grant([(op.MODIFY, f"{HOME}/{n}") for n in range(500)]).write) == MOST_GRANTED_PATHS


TOPS = st.sampled_from(["", "/etc", "/usr", "/usr/local", "/var/lib", HOME, f"{HOME}/code", f"{HOME}/.local", GIT])
BELOW = st.lists(st.sampled_from([*"abcdefg", "secret", "state", "turngate"]), min_size=1, max_size=3).map("/".join)
WRITES = st.sampled_from([op.CREATE, op.MAKE_FOLDER, op.MODIFY, op.REMOVE, op.REPLACE, op.REMOVE_TREE, op.MOVE_FOLDER])


@given(st.lists(st.tuples(WRITES, st.builds("{}/{}".format, TOPS, BELOW)), max_size=80))
def test_a_grant_is_short_needed_and_never_broad(refusals):
    paths = grant(refusals).write
    assert len(paths) <= MOST_GRANTED_PATHS
    for path in paths:
        assert any(is_within(target, path) for _, target in refusals)
        assert not (path in SYSTEM_FOLDERS or is_within(ROOT, path) or is_within(path, STATE))
        assert PLACE.table.access(path) != DENY
