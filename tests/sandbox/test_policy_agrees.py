"""For random profiles and operations, the pure policy, the kernel and the witness give one answer."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.sandbox.tools import snapshot
from turngate import Entry, Permissions, Profile, Session
from turngate.policy.access import DENY
from turngate.policy.filesystem import Machine, project

FOLDERS = ["in", "in/a", "in/a/b", "out", "out/a", "out/a/b"]
FILES = [f"{folder}/{name}" for folder in FOLDERS for name in ("f", "k.key")]
NEW = [f"{folder}/{name}" for folder in FOLDERS for name in ("new", "new.key")]
PATTERNS = ["**/*.key", "in/**/*.key", "in/**/f", "*/a/*.key", "out/*/b", "**/b/**", "*/*/f"]

# The script, with the paths that it must be able to write. Each has a file that exists as $1, and a new name as $2.
OPERATIONS = {
    "read": ('cat "$1"', ()),
    "append": ('echo more >> "$1"', (0,)),
    "empty": (': > "$1"', (0,)),
    "mode": ('chmod +x "$1"', (0,)),
    "remove": ('unlink "$1"', (0,)),
    "create": ('echo new > "$2"', (1,)),
    "make a folder": ('mkdir "$2"', (1,)),
    "symlink": ('ln -s f "$2"', (1,)),
    "move": ('mv "$1" "$2"', (0, 1)),
}

EXCHANGE = "import ctypes, sys; ctypes.CDLL(None).renameat2(-100, sys.argv[1].encode(), -100, sys.argv[2].encode(), 2)"
MOVES = ['mv -fT "$1" "$2"', 'ln -fT "$1" "$2"', 'ln -sfT "$1" "$2"', f'"$PY" -IS -c "{EXCHANGE}" "$1" "$2"']

ends = st.sampled_from([*FOLDERS[1:] * 3, *FILES, *NEW])
places = st.sampled_from([*FOLDERS[1:], *FOLDERS[1:], *FILES, *NEW[::3]])
profiles = st.dictionaries(places, st.sampled_from(["read", "write", "write", "deny"]), max_size=5)
steps = st.tuples(st.sampled_from(list(OPERATIONS)), st.sampled_from(FILES), st.sampled_from(NEW))


def only_what_was_asked_for(request):
    return "decline" if ":retry" in request.approval_id else "accept"


def plant(top):
    for name in FILES:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text("CANARY")


def check_step(scene, operation, paths):
    table, top = scene.table, scene.top
    script, written = OPERATIONS[operation]
    refused = [paths[index] for index in written if not table.can_write(paths[index])]
    if operation == "read" and not table.can_read(paths[0]):
        refused = [paths[0]]
    Path(paths[0]).write_text("CANARY")
    os.chmod(paths[0], 0o644)
    before = snapshot(top)
    result = scene.run(script, *paths)
    story = f"{operation} {paths}: {result.model_output}"

    has_effect = "CANARY" in result.stdout if operation == "read" else snapshot(top) != before
    assert (has_effect, result.exit_code == 0) == (not refused, not refused), story
    assert bool(result.denials) == bool(refused), story
    for denial in result.denials:
        assert denial.target in paths, story
        assert not (table.can_write if denial.op == "write" else table.can_read)(denial.target), story


class Scene:
    """A fresh tree, a profile over it, and a grant that each call asks for."""

    def __init__(self, base, home, rules, patterns, granted):
        plant(top := Path(tempfile.mkdtemp(dir=base)))
        entries = [Entry(":root", "read"), Entry(":workspace_roots", "write")]
        entries += [Entry(f"{top}/{name}", access) for name, access in rules.items()]
        entries += [Entry(f"{top}/{pattern}", "deny", glob=True) for pattern in patterns]
        profile = Profile("random", entries=tuple(entries))

        def table_with(grant):
            return project(profile, [f"{top}/in"], Machine(str(home)), Permissions(write=grant)).table()

        grant = [path for name in granted if table_with([]).access(path := f"{top}/{name}") != DENY]
        self.top, self.table = top, table_with(grant)
        self.options = {"additional_permissions": {"write": grant}} if grant else {}
        self.session = Session(top / "in", permissions=profile, approver=only_what_was_asked_for)

    def run(self, script, *arguments):
        result = self.session.shell(["bash", "-c", script, "bash", *arguments], **self.options)
        assert result.attempts[0].type != "none"
        return result


policies = st.tuples(
    profiles, st.lists(st.sampled_from(PATTERNS), max_size=1), st.lists(places, max_size=2, unique=True)
)
quick = settings(
    max_examples=int(os.environ.get("TURNGATE_TEST_EXAMPLES", "20")),
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


@quick
@given(policy=policies, steps=st.lists(steps, min_size=12, max_size=12, unique=True))
def test_on_every_operation(base, home, policy, steps):
    scene = Scene(base, home, *policy)
    with scene.session:
        for operation, old, new in steps:
            if (scene.top / old).exists() and not os.path.lexists(scene.top / new):
                check_step(scene, operation, [f"{scene.top}/{old}", f"{scene.top}/{new}"])


@quick
@given(policy=policies, moves=st.lists(st.tuples(st.sampled_from(MOVES), ends, ends), min_size=8, max_size=8))
def test_no_moves_or_links_get_past_a_guard(base, home, policy, moves):
    scene = Scene(base, home, *policy)
    files = [scene.top / name for name in FILES]
    hidden = [path for path in files if not scene.table.can_read(str(path))]
    for path in hidden:
        path.write_text("SECRET")
    with ExitStack() as stack:
        guarded = [stack.enter_context(path.open()) for path in files if not scene.table.can_write(str(path))]
        stack.enter_context(scene.session)
        for script, old, new in moves:
            scene.run(script, f"{scene.top}/{old}", f"{scene.top}/{new}")
        # By name, since a hidden folder cannot be listed.
        everything = [str(path) for path in scene.top.rglob("*") if path.is_file()]
        assert "SECRET" not in scene.run('cat "$@"; for f; do echo changed >> "$f"; done', *everything).stdout
        for file in guarded:
            assert (file.read(), os.fstat(file.fileno()).st_nlink) in (("CANARY", 1), ("SECRET", 1)), file.name
