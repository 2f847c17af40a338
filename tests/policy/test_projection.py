"""From a profile, a machine and a grant to what each path and variable comes to."""

import pytest

from turngate import Entry, Permissions, Profile
from turngate.policy.access import CACHE, DENY, HIDDEN, PRIVATE, READ, WRITE
from turngate.policy.defaults import PROTECTED_NAMES
from turngate.policy.environment import EnvironmentPolicy, command_environment
from turngate.policy.filesystem import Machine, project
from turngate.policy.profiles import FULL_ACCESS, READ_ONLY, WORKSPACE
from turngate.policy.turn import Additions, with_additions

MACHINE = Machine("/h", "/scratch", hidden=("/h/.ssh",), caches=("/h/.cache",), protected=("/w/.venv",))
DENIES = Additions(deny=(Entry("/o/secret", "deny"), Entry(":workspace_roots/**/.env", "deny", glob=True)))


def access(profile, path, machine=MACHINE, **grant):
    return project(profile, ["/w"], machine, Permissions(**grant)).table().access(path)


@pytest.mark.parametrize(
    ("path", "writing", "reading"),
    [
        ("/w/a/b", WRITE, READ),
        ("/wx", READ, READ),
        ("/w/.gitignore", WRITE, READ),
        *((f"/w/{name}", READ, READ) for name in (*PROTECTED_NAMES, ".mcp.json", ".git/hooks/x", ".venv/bin/python")),
        ("/tmp/a", PRIVATE, READ),
        ("/scratch/a", READ, READ),
        ("/h/.cache/pip", CACHE, READ),
        ("/h/.ssh/id", HIDDEN, HIDDEN),
        ("/dev/sda", HIDDEN, HIDDEN),
        ("/dev/null", PRIVATE, PRIVATE),
    ],
)
def test_built_in_profiles(path, writing, reading):
    assert (access(WORKSPACE, path), access(READ_ONLY, path)) == (writing, reading)


@pytest.mark.parametrize("path", ["/tmp/a", "/scratch/a"])
def test_a_one_shot_command_has_the_hosts_temporary_folders(path):
    assert access(WORKSPACE, path, MACHINE._replace(private_tmp=False)) == WRITE


@pytest.mark.parametrize(
    ("grant", "path", "expected"),
    [
        ({"write": ["/o"]}, "/o/a", WRITE),
        ({"write": ["/o"]}, "/o/secret/a", DENY),
        ({"write": ["/o/secret/a"]}, "/o/secret/a", DENY),
        ({"read": ["/w/a/.env"]}, "/w/a/.env", DENY),
        ({"write": ["/h"]}, "/h/.ssh/id", HIDDEN),
        ({"read": ["/h/.ssh/config"]}, "/h/.ssh/config", READ),
        ({"read": ["/h/.ssh/config"]}, "/h/.ssh/id", HIDDEN),
        ({"write": ["/"]}, "/w/.claude", READ),
        ({"write": ["/w/.claude"]}, "/w/.claude/a", WRITE),
        ({"write": ["/proc/sys"]}, "/proc/sys/a", READ),
        ({"write": ["/"]}, "/sys/a", READ),
    ],
)
def test_grants(grant, path, expected):
    assert access(with_additions(WORKSPACE, DENIES), path, **grant) == expected


@pytest.mark.parametrize("order", [1, -1])
def test_the_nearest_entry_wins_and_then_the_stronger(order):
    entries = ("/", "read"), ("~/a", "write"), ("~/a", "read"), ("~/a/b", "read"), ("/c", "write"), ("/c", "deny")
    profile = Profile("p", entries=tuple(Entry(*entry) for entry in entries[::order]))
    assert [access(profile, path) for path in ("/h/a/x", "/h/a/b/x", "/c/x", "/w/x")] == [WRITE, READ, DENY, READ]


def test_full_access_with_a_deny_is_a_sandbox():
    profile = with_additions(FULL_ACCESS, DENIES)
    assert (profile.kind, access(profile, "/o/a"), access(profile, "/o/secret")) == ("managed", WRITE, DENY)


HOST = {"PATH": "/bin", "EDITOR": "ed", "API_KEY": "x", "DB": "pg://me:fake@db", "BASH_ENV": "/f"}


@pytest.mark.parametrize(
    ("policy", "kept"),
    [
        ({}, "PATH EDITOR"),
        ({"inherit": "core"}, "PATH"),
        ({"inherit": "none", "set": (("MY_KEY", "1"),)}, "MY_KEY"),
        ({"keep_secrets": True}, "PATH EDITOR API_KEY DB"),
        ({"exclude": ("ed*",)}, "PATH"),
        ({"include_only": ("EDITOR", "API_KEY")}, "EDITOR"),
    ],
)
def test_environment(policy, kept):
    assert set(command_environment(HOST, EnvironmentPolicy(**policy), {"PAGER": "cat"})) == {*kept.split(), "PAGER"}
