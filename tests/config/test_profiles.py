import pytest

from turngate.errors import ConfigError
from turngate.policy.profiles import WORKSPACE, Entry, NetworkPolicy


def test_a_child_adds_to_its_parents_and_its_keys_win(settings_of):
    profile = settings_of("""
        default_permissions = "child"
        [permissions.parent]
        extends = ":workspace"
        description = "not inherited"
        workspace_roots = { "/srv/a" = true, "/srv/b" = true }
        filesystem = { "~/notes" = "write", "/data/**" = "read", glob_scan_max_depth = 3 }
        network = { enabled = true, domains = { "A.test" = "allow", "b.test" = "allow" } }
        [permissions.child]
        extends = "parent"
        workspace_roots = { "/srv/b" = false }
        network.domains = { "a.test." = "deny" }
        [permissions.child.filesystem]
        "~/notes/" = "none"
        ":project_roots" = { "." = "read", "**/*.env" = "deny" }
    """).profile
    assert set(profile.entries) == {
        *(entry for entry in WORKSPACE.entries if entry.path != ":workspace_roots"),
        Entry(":workspace_roots", "read"),
        Entry(":workspace_roots/**/*.env", "deny", glob=True),
        Entry("~/notes", "deny"),
        Entry("/data", "read"),
    }
    assert profile.network == NetworkPolicy(False, ("b.test",), ("a.test",))
    assert (profile.workspace_roots, profile.extends, profile.description) == (("/srv/a",), "parent", None)


def test_of_two_spellings_of_a_path_the_deny_wins(settings_of):
    settings = settings_of('[permissions.p.filesystem]\n"/a/" = "deny"\n"/a" = "write"')
    assert settings.profiles["p"].entries == (Entry("/a", "deny"),)
    assert settings.profile is None
    assert "no default_permissions" in settings.notices[0]


@pytest.mark.parametrize(
    ("table", "network"),
    [
        ("enabled = true", NetworkPolicy(open=True)),
        ('enabled = true\ndomains = { "**.a.test" = "allow" }', NetworkPolicy(allow=("**.a.test",))),
        ('enabled = true\ndenied_domains = ["a.test"]', NetworkPolicy(deny=("a.test",))),
        ('enabled = false\ndomains = { "a.test" = "allow", "b.test" = "deny" }', NetworkPolicy(deny=("b.test",))),
        ('allow_local_binding = true\nmode = "full"\ndangerously_allow_all_unix_sockets = false', NetworkPolicy()),
    ],
)
def test_host_lists_are_always_enforced(settings_of, table, network):
    assert settings_of(f"[permissions.p.network]\n{table}").profiles["p"].network == network


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('extends = "p"', "circle: p -> p"),
        ('extends = ":danger-full-access"', "cannot be extended"),
        ('extends = "workspace"', "did you mean ':workspace'"),
        ("file_system = {}", "did you mean 'filesystem'"),
        ('filesystem."secrets" = "deny"', "must be absolute"),
        ('filesystem.":workspace_root" = "deny"', "did you mean ':workspace_roots'"),
        ('filesystem.":workspace_roots"."../x" = "write"', r"'\.\.'"),
        ('filesystem."/a/*.txt" = "read"', "only deny takes a pattern"),
        ('filesystem."/a" = "denied"', "did you mean 'deny'"),
        ('network.domains."https://a.test" = "allow"', "bad host pattern"),
        ('network.domains.a.test = "deny"', "must be a string, not a table"),
        ('network.mode = "limited"', "not supported"),
        ('network.unix_sockets."/run/a.sock" = "allow"', "not supported"),
    ],
)
def test_a_bad_profile_is_an_error(settings_of, body, message):
    with pytest.raises(ConfigError, match=rf"config.toml:2: permissions.p\..*{message}"):
        settings_of(f"[permissions.p]\n{body}")
