"""The generated profile, read by a model of Seatbelt, says what the access table says."""

import os
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.macos.seatbelt_model import Seatbelt
from tests.support import git
from turngate import Entry, NetworkPolicy, Permissions, Profile
from turngate.policy import operations
from turngate.policy.access import DENY, GIT, HIDDEN, PRIVATE, READ, WRITE, AccessTable
from turngate.policy.denials import Refusal
from turngate.policy.filesystem import FileSystemPolicy, Machine, project
from turngate.policy.grants import Surroundings, smallest_grant
from turngate.policy.paths import lineage
from turngate.policy.profiles import WORKSPACE
from turngate.sandbox.interface import Confinement, Places
from turngate.sandbox.macos import places
from turngate.sandbox.macos.patterns import glob_regex
from turngate.sandbox.macos.profile import profile_arguments
from turngate.sandbox.survey import Surveys

TAG, PROXY = "turngate-test-1", 4000
CLOSED = NetworkPolicy()


def compiled(policy, network=CLOSED, connect=(), publish=()):
    surveys = Surveys("/nonexistent")
    try:
        survey = surveys.of(policy)
        confinement = Confinement(policy, network, "/", tuple(connect), tuple(publish))
        return Seatbelt(profile_arguments(confinement, survey, TAG, PROXY)), survey.table
    finally:
        surveys.close()


@pytest.fixture
def seatbelt_for(home, workspace):
    own = places.OwnPlaces(Places(str(home), (f"{home}/state",), {f"{home}/.cache": "XDG_CACHE_HOME"}))

    def build(*entries, profile=WORKSPACE, root=workspace, network=CLOSED, private_tmp=True, **grant):
        hidden, caches = (f"{home}/.ssh", f"{home}/state"), (f"{home}/.cache",)
        machine = Machine(str(home), private_tmp=private_tmp, hidden=hidden, caches=caches)
        profile, grant = profile._replace(entries=(*profile.entries, *entries)), Permissions(**grant)
        policy, variables = own.fit(project(profile, [str(root)], machine, grant), str(root), for_python=False)
        seatbelt, _ = compiled(policy, network, grant.connect, grant.publish)
        seatbelt.variables = variables
        return seatbelt

    yield build
    own.close()


def globs_of(pattern, root):
    profile = Profile("p", entries=(Entry(f":workspace_roots/{pattern}", "deny", glob=True),))
    return project(profile, [root], Machine("/nonexistent"), Permissions()).globs


NAMES = ["a", "ab", "a.b", "hooks", "config.lock", "objects", 'q"(x) [y]\\', "é", "k.pem"]
paths = st.lists(st.sampled_from(NAMES), max_size=4).map(lambda names: "/".join(["/nonexistent", *names]))


@settings(max_examples=200, suppress_health_check=[HealthCheck.too_slow])
@given(
    st.dictionaries(paths | st.just("/"), st.sampled_from([READ, WRITE, WRITE, DENY, HIDDEN, GIT]), max_size=8),
    st.lists(st.sampled_from(["**/*.pem", "a/*", "*/ab", "a/**", "a/**/hooks"]), max_size=2),
    st.lists(paths, max_size=10),
)
def test_random_policies(rules, patterns, others):
    rules = {path: access for path, access in rules.items() if (path, access) != ("/", GIT)}
    globs = tuple(glob for pattern in patterns for glob in globs_of(pattern, "/nonexistent"))
    seatbelt, table = compiled(FileSystemPolicy(tuple(rules.items()), globs))
    for path in {*others, *rules, *(f"{path.rstrip('/')}/{name}" for path in rules for name in NAMES)} - {"/"}:
        for operation in ("file-read-data", "file-read-xattr", "file-clone", "file-map-executable"):
            assert seatbelt.allows(operation, path) == table.can_read(path), (operation, path)
        for operation in ("file-write-data", "file-write-mode", "file-write-times", "file-link"):
            assert seatbelt.allows(operation, path) == table.can_write(path), (operation, path)
        for operation in ("file-write-create", "file-write-unlink"):
            assert table.can_write(path) or not seatbelt.allows(operation, path), (operation, path)
        if rules.get(path, WRITE) != WRITE:
            assert not any(seatbelt.allows("file-write-unlink", above, "DIRECTORY") for above in lineage(path))


PIECES = [
    "a",
    "b",
    ".",
    "*",
    "?",
    "/",
    "**/",
    "[ab]",
    "[!a]",
    "[a-c.]",
    "[]-]",
    "[é]",
    "é",
    "\\*",
    "(",
    "+",
    "[[:digit:]]",
]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=5), st.lists(st.text("ab./é*(+]-1", max_size=5), max_size=30)
)
def test_a_pattern_denies_no_less_than_the_table(pieces, tails):
    (glob,) = globs_of("".join(pieces) + "*", "/w[1]")
    table, regex = AccessTable({"/": READ}, (glob,)), re.compile(os.fsencode(glob_regex(glob)))
    near_miss = "".join({"*": "", "**/": "b/", "[!a]": "é", "?": "é"}.get(piece, piece[-2:][0]) for piece in pieces)
    for path in (os.path.normpath(f"/w[1]/{tail}") for tail in (*tails, near_miss)):
        assert table.access(path) != DENY or regex.search(os.fsencode(path)), path


@pytest.mark.parametrize(
    ("pattern", "denied", "usable"),
    [
        ("**/*.pem", "a/b/k.pem", "a/k.pem2"),
        ("k?y", "kéy", "keey"),
        ("[!a]x", "bx/inner", "ax"),
        ("[a-c].txt", "b.txt", "d.txt"),
        ("a*/**", "ab/c", "b/c"),
    ],
)
def test_a_pattern_leaves_the_rest_usable(seatbelt_for, workspace, pattern, denied, usable):
    seatbelt = seatbelt_for(Entry(f":workspace_roots/{pattern}", "deny", glob=True))
    assert not seatbelt.reads(workspace / denied) and not seatbelt.writes(workspace / denied)
    assert seatbelt.reads(workspace / usable) and seatbelt.writes(workspace / usable)


def test_a_match_cannot_be_carried_away_in_its_folder(seatbelt_for, workspace):
    for name in ("deep/er", "plain"):
        (workspace / name).mkdir(parents=True)
    (workspace / "deep/er/k.pem").touch()
    seatbelt = seatbelt_for(Entry(":workspace_roots/**/*.pem", "deny", glob=True))
    movable = [name for name in ("deep", "deep/er", "plain") if seatbelt.allows("file-write-unlink", workspace / name)]
    assert movable == ["plain"]
    assert not seatbelt.allows("file-clone", workspace / "deep", "DIRECTORY")


def test_no_path_enters_the_text(seatbelt_for, base):
    (root := base / 'w")) (allow default) ;\n\\é=').mkdir()
    seatbelt = seatbelt_for(Entry(":workspace_roots/*.pem", "deny", glob=True), root=root, connect=[f"{root}/s"])
    assert base.name not in seatbelt.text and "allow default" not in seatbelt.text
    assert seatbelt.writes(root / "f") and not seatbelt.reads(root / "k.pem") and not seatbelt.writes(base / "f")


def test_the_defaults(seatbelt_for, workspace, home, outside):
    seatbelt = seatbelt_for()
    tmp, cache = seatbelt.variables["TMPDIR"], seatbelt.variables["XDG_CACHE_HOME"]
    for path in (workspace / "f", workspace / ".gitignore", f"{tmp}/f", f"{cache}/f", "/dev/null", "/dev/fd/63"):
        assert seatbelt.reads(path) and seatbelt.writes(path), path
    for path in (outside / "f", home / ".cache/f", "/tmp/f", workspace / ".git/HEAD", workspace / ".GiT/config"):
        assert seatbelt.reads(path) and not seatbelt.writes(path), path
    for path in (home / ".ssh/id", home / "state/sessions/other/tmp/f", "/dev/disk0", "/dev/ttys001"):
        assert not seatbelt.reads(path) and not seatbelt.writes(path), path
    assert all(seatbelt.allows("file-read-metadata", folder) for folder in lineage(tmp))
    assert not seatbelt.allows("file-write-create", workspace / ".CLAUDE", "DIRECTORY")
    assert not seatbelt.allows("file-write-unlink", workspace, "DIRECTORY")


def test_fifos_work_only_in_the_sessions_own_folder_or_when_granted(seatbelt_for, workspace, outside):
    os.mkfifo(granted := outside / "pipe")
    seatbelt = seatbelt_for(write=[str(granted)])
    assert not seatbelt.allows("file-write-data", workspace / "pipe", "FIFO")
    for path in (granted, seatbelt.variables["TMPDIR"] + "/pipe", "/dev/fd/63"):
        assert seatbelt.allows("file-write-data", path, "FIFO")


def test_the_git_grant_opens_nothing_that_runs_code(seatbelt_for, workspace):
    git(workspace, "init", "-q")
    git(workspace, "init", "-q", "--bare", ".git/modules/lib/logs")
    seatbelt, folder = seatbelt_for(write=[f"{workspace}/.git"]), workspace / ".git"
    for name in ("index.lock", "refs/heads/config", "objects/ab", "rebase-merge", "modules/lib/logs/objects/ab"):
        assert seatbelt.allows("file-write-create", folder / name, "DIRECTORY"), name
    for name in ("hooks/pre-commit", "CONFIG", "config.lock", "commondir", "modules/lib/logs/config"):
        assert not seatbelt.allows("file-write-create", folder / name), name
    for name in ("", "modules", "Modules/new", "modules/lib/logs", "modules/lib/logs/modules", "worktrees/w"):
        assert not seatbelt.allows("file-write-unlink", folder / name, "DIRECTORY"), name
        assert not name or not seatbelt.allows("file-write-create", folder / name, "SYMLINK"), name


def test_the_links_into_private_are_followed(seatbelt_for, monkeypatch):
    monkeypatch.setattr(places, "_real_top", lambda name: f"/private/{name}" if name != "var" else "/var")
    seatbelt = seatbelt_for(Entry("/etc/secret", "deny"), private_tmp=False)
    assert seatbelt.writes("/private/tmp/f") and not seatbelt.reads("/private/etc/secret")
    assert "TMPDIR" not in seatbelt.variables


def test_a_minimal_profile_can_start_a_program(seatbelt_for, outside):
    seatbelt = seatbelt_for(profile=Profile("p", entries=(Entry(":minimal", "read"),)))
    assert all(map(seatbelt.reads, ("/", "/usr/lib/dyld", "/System/Library/x")))
    assert not any(map(seatbelt.reads, (outside / "f", "/System/Volumes/Data/Users/me/f")))


def reachable(seatbelt, *addresses):
    return [address for address in addresses if seatbelt.allows("network-outbound", address, "tcp")]


def test_a_closed_network_leaves_the_proxy_and_what_was_granted(seatbelt_for, workspace, outside):
    network = NetworkPolicy(allow=("localhost:5432", "example.test", "*.example.test"))
    seatbelt = seatbelt_for(network=network, connect=["127.0.0.1:6379", f"{outside}/s"], publish=[3000])
    own = seatbelt.variables["TMPDIR"] + "/s"
    opened = [*(f"localhost:{port}" for port in (PROXY, 5432, 6379, 3000)), f"{outside}/s", own]
    closed = ["localhost:22", "example.test:5432", f"{workspace}/s", "/private/var/run/mDNSResponder"]
    assert reachable(seatbelt, *opened, *closed) == opened
    assert not seatbelt.allows("network-outbound", f"localhost:{PROXY}", "udp")
    assert [port for port in (3000, 5432) if seatbelt.allows("network-bind", f"localhost:{port}", "tcp")] == [3000]
    assert not seatbelt.allows("mach-lookup", "com.apple.trustd.agent", "GLOBAL")


def test_a_denied_loopback_stays_closed(seatbelt_for):
    seatbelt = seatbelt_for(network=NetworkPolicy(open=True, deny=("localhost",)), connect=["127.0.0.1:6379"])
    assert not reachable(seatbelt, "localhost:6379", "example.test:443")


def test_an_open_network_opens_no_socket_or_service_of_the_host(seatbelt_for, outside):
    seatbelt = seatbelt_for(network=NetworkPolicy(open=True))
    assert reachable(seatbelt, "example.test:443", f"{outside}/docker.sock") == ["example.test:443"]
    for service in ("com.apple.SecurityServer", "com.apple.coreservices.launchservicesd", f"{TAG}.other"):
        assert not seatbelt.allows("mach-lookup", service, "GLOBAL")
    assert seatbelt.allows("mach-lookup", TAG, "GLOBAL")
    assert not seatbelt.allows("sysctl-read", "kern.procargs2")
    assert not seatbelt.allows("signal", "others") and not seatbelt.allows("process-info-pidinfo", "others")


@pytest.mark.parametrize("target", ["/private/tmp/f", "/Users/me/Library/LaunchAgents/a.plist", "/Library/Fonts/f"])
def test_a_grant_never_widens_to_a_macs_shared_folders(target):
    place = Surroundings(AccessTable({"/": READ}), "/Users/me", ("/Users/me/app",), {})
    assert smallest_grant([Refusal(operations.CREATE, target)], place, Permissions()).write == [target]


def test_a_private_rule_is_writable():
    seatbelt, _ = compiled(FileSystemPolicy((("/nonexistent", HIDDEN), ("/nonexistent/own", PRIVATE))))
    assert seatbelt.writes("/nonexistent/own/f") and not seatbelt.reads("/nonexistent/f")
