import pytest

from tests.config.files import hooks_json, write
from turngate.config.load import load_settings
from turngate.errors import ConfigError
from turngate.policy.approval import parse_approval
from turngate.policy.permissions import Permissions
from turngate.policy.profiles import EXTERNAL, FULL_ACCESS, READ_ONLY, WORKSPACE, Entry, NetworkPolicy
from turngate.rules.ruleset import PrefixRule


@pytest.fixture
def require(system, workspace):
    def load(text):
        write(system / "requirements.toml", text)
        return load_settings(str(workspace)).requirements

    return load


def test_a_layer_falls_back_with_a_notice_and_a_choice_is_an_error(require, settings_of, system):
    requirements = require("""
        allowed_approval_policies = ["untrusted", "on-request"]
        allowed_sandbox_modes = ["read-only", "workspace-write"]
        allowed_approvals_reviewers = ["user"]
        allowed_web_search_modes = ["cached"]
    """)
    settings = settings_of(
        'approval_policy="never"\nsandbox_mode="danger-full-access"\napprovals_reviewer="auto_review"'
    )
    assert (settings.approval.name, settings.profile, settings.reviewer) == ("untrusted", READ_ONLY, "user")
    assert len(settings.notices) == 3
    assert set(settings.origins.values()) == {f"{system}/requirements.toml"}
    for bound, value in (
        (requirements.bound_approval, parse_approval("never")),
        (requirements.bound_profile, FULL_ACCESS),
        (requirements.bound_profile, EXTERNAL),
        (requirements.bound_profile, WORKSPACE._replace(entries=(Entry(":root", "write"),))),
        (requirements.bound_reviewer, "auto_review"),
    ):
        with pytest.raises(ConfigError, match=f"{system}/requirements.toml does not allow"):
            bound(value, chosen=True)
    assert requirements.bound_profile(WORKSPACE, chosen=True) == WORKSPACE
    assert requirements.refuses_unsandboxed()
    assert requirements.refuses_grant(Permissions(write=["/"]))
    assert requirements.refuses_grant(Permissions(write=["/srv"], network=True)) is None


def test_what_is_not_bounded_stays_free(require):
    requirements = require("allowed_approval_policies = [{ granular = { rules = true } }]")
    assert requirements.refuses_unsandboxed() is None
    assert requirements.bound_approval(parse_approval({"granular": {}}), chosen=True).categories == set()
    wider = parse_approval({"granular": {"sandbox_approval": True}})
    assert requirements.bound_approval(wider, chosen=False).categories == {"rules"}


@pytest.mark.parametrize(
    "text", ['allowed_sandbox_modes = ["read-only"]', 'allowed_permission_profiles = { ":read-only" = true }']
)
def test_read_only_leaves_no_write_to_grant(require, text):
    assert "read-only" in require(text).refuses_grant(Permissions(write=["/srv"]))
    assert require(text).refuses_grant(Permissions(read=["/srv"])) is None


def test_required_denies_are_added_once_and_cannot_be_granted(require, home):
    requirements = require('[permissions.filesystem]\ndeny_read = ["~/vault", "/srv/**/*.pem"]')
    reopening = WORKSPACE._replace(entries=(*WORKSPACE.entries, Entry("~/vault/inner", "write")))
    profile = requirements.bound_profile(reopening, chosen=True)
    assert [entry.path for entry in profile.entries[len(WORKSPACE.entries) :]] == [f"{home}/vault", "/srv/**/*.pem"]
    assert requirements.bound_profile(profile, chosen=True) == profile
    assert requirements.bound_profile(FULL_ACCESS, chosen=False).mode == "read-only"
    assert requirements.refuses_unsandboxed()
    assert requirements.refuses_grant(Permissions(read=[f"{home}/vault/a"]))
    assert requirements.refuses_grant(Permissions(write=["/srv/a/b.pem"]))
    assert requirements.refuses_grant(Permissions(read=[f"{home}/vaulted"])) is None


def test_an_allowed_profile_cannot_be_redefined(require, system, settings_of):
    write(system / "config.toml", '[permissions.base]\nextends = ":read-only"')
    require("""
        default_permissions = "team"
        allowed_permission_profiles = { team = true, ":workspace" = false }
        [permissions.team]
        extends = "base"
    """)
    assert settings_of("").profile.name == "team"
    for text in (
        'default_permissions = "team"\n[permissions.team.filesystem]\n"/srv" = "write"',
        '[permissions.base.filesystem]\n"/srv" = "write"',
        'sandbox_mode = "workspace-write"',
    ):
        profile = settings_of(text).profile
        assert (profile.name, profile.entries) == ("team", READ_ONLY.entries)


def test_required_host_lists(require):
    table = '[experimental_network]\nenabled = true\ndomains = { "*.a.test" = "allow", "bad.a.test" = "deny" }\n'
    requirements = require(table)
    opened = requirements.bound_profile(WORKSPACE._replace(network=NetworkPolicy(open=True)), chosen=True)
    assert opened.network == NetworkPolicy(False, ("*.a.test",), ("bad.a.test",))
    assert requirements.bound_profile(WORKSPACE, chosen=True).network.allow == ()
    assert requirements.refuses_grant(Permissions(network=True))
    assert requirements.refuses_grant(Permissions(connect=["BAD.a.test:443"]))
    assert requirements.refuses_grant(Permissions(connect=["b.test:443"])) is None

    requirements = require(f"{table}managed_allowed_domains_only = true")
    assert requirements.refuses_grant(Permissions(connect=["b.test:443"]))
    assert requirements.refuses_grant(Permissions(connect=["x.a.test:443", "y.a.test"])) is None
    wide = WORKSPACE._replace(network=NetworkPolicy(allow=("*", "b.test")))
    narrowed = requirements.bound_profile(wide, chosen=False)
    assert narrowed.network.allow == ("*.a.test",)
    assert requirements.bound_profile(narrowed, chosen=True) == narrowed
    with pytest.raises(ConfigError, match="does not allow reaching"):
        requirements.bound_profile(wide, chosen=True)


def test_required_rules_carry_their_line(system, workspace):
    path = write(
        system / "requirements.toml",
        """
        [rules]
        prefix_rules = [
          { pattern = [{ token = "rm" }], decision = "forbidden" },
          { pattern = [{ token = "git" }, { any_of = ["push", "pull"] }], decision = "prompt", justification = "j" },
        ]
        """,
    )
    assert load_settings(str(workspace)).required_rules == (
        PrefixRule((("rm",),), "forbidden", None, f"{path}:3"),
        PrefixRule((("git",), ("push", "pull")), "prompt", "j", f"{path}:4"),
    )


def test_only_managed_hooks(require, user, workspace, outside):
    write(user / "hooks.json", hooks_json("echo user"))
    require('allow_managed_hooks_only = true\nhooks.PreToolUse = [{ hooks = [{ command = "echo managed" }] }]')
    settings = load_settings(str(workspace))
    assert [hook.command for hook in settings.hooks] == ["echo managed"]
    assert str(user) in settings.notices[0]
    with pytest.raises(ConfigError, match="allow_managed_hooks_only"):
        load_settings(str(workspace), hooks=write(outside / "h.json", hooks_json("true")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('allowed_sandbox_mode = ["read-only"]', "did you mean 'allowed_sandbox_modes'"),
        ('approval_policy = "never"', "belongs in config.toml"),
        ('allowed_sandbox_modes = ["workspace-write"]', "must include 'read-only'"),
        ("allowed_approval_policies = []", "must not be empty"),
        ('allowed_permission_profiles = { ":workspace" = true }', "default_permissions: must name an allowed"),
        ("allowed_permission_profiles = { mine = true }", "must be built in, or defined"),
        ('rules.prefix_rules = [{ pattern = [{ token = "ls" }], decision = "allow" }]', "only restrict"),
        ('rules.prefix_rules = [{ pattern = [], decision = "prompt" }]', "at least one"),
        ('permissions.filesystem.deny_read = ["**/*.env"]', "must be absolute"),
        ('[features]\nallowed_sandbox_modes = ["read-only"]', "move it above"),
    ],
)
def test_bad_requirements_stop_the_start(require, text, message):
    with pytest.raises(ConfigError, match=rf"requirements.toml.*{message}"):
        require(text)
