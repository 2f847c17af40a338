import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turngate.errors import ConfigError
from turngate.policy.hosts import check_pattern, denies, join_endpoint, judge_address, judge_host, split_endpoint
from turngate.policy.profiles import NetworkPolicy


def policy(*allow, deny=(), open=False):
    return NetworkPolicy(open, tuple(map(check_pattern, allow)), tuple(check_pattern(p, deny=True) for p in deny))


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        (" Example.COM. ", "example.com"),
        ("**.Example.com:443", "**.example.com:443"),
        ("*", "*"),
        ("[::1]", "::1"),
        ("[0:0::1]:5432", "[::1]:5432"),
        ("::ffff:10.0.0.1", "10.0.0.1"),
        ("0x7f.1", "127.0.0.1"),
        ("2130706433:80", "127.0.0.1:80"),
        ("bücher.test", "xn--bcher-kva.test"),
        ("*.bücher.test", "*.xn--bcher-kva.test"),
    ],
)
def test_patterns_have_one_spelling(written, normal):
    assert check_pattern(written) == normal


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("", "labels"),
        ("a..test", "labels"),
        ("a b.test", "labels"),
        ("a.test,b.test", "labels"),
        (".a.test", "labels"),
        ("x" * 64 + ".test", "labels"),
        ("https://a.test", "no scheme"),
        ("10.0.0.0/8", "prefix length"),
        ("a.test:0", "port"),
        ("a.test:65536", "port"),
        ("a.test:", "port"),
        ("[a.test]", "brackets"),
        ("1.2.3.256", "IPv4"),
        ("fe80::1%eth0", "interface"),
        ("straße.test", "xn--"),
    ],
)
def test_a_bad_pattern_names_its_fault(pattern, cause):
    with pytest.raises(ConfigError, match=cause):
        check_pattern(pattern)


@pytest.mark.parametrize("pattern", ["*", "**", "**.*", "*:443"])
def test_everything_cannot_be_denied(pattern):
    with pytest.raises(ConfigError, match="every host"):
        check_pattern(pattern, deny=True)


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("a.test", {"a.test"}),
        ("*.a.test", {"x.a.test", "y.x.a.test", "api1.a.test"}),
        ("**.a.test", {"a.test", "x.a.test", "y.x.a.test", "api1.a.test"}),
        ("api*.a.test", {"api1.a.test"}),
        ("api?.a.test", {"api1.a.test"}),
    ],
)
def test_what_a_pattern_covers(pattern, matched):
    hosts = ["a.test", "x.a.test", "y.x.a.test", "api1.a.test", "xa.test", "a.test.other.test"]
    assert {host for host in hosts if judge_host(policy(pattern), [], host, 443) == "allowed"} == matched
    assert {host for host in hosts if denies(policy(deny=[pattern]), host)} == matched


def test_a_port_narrows_an_allow_but_not_a_deny():
    network = policy("a.test:443", "b.test", deny=["b.test:22"])
    assert [judge_host(network, [], "a.test", port) for port in (443, 80, None)] == ["allowed", "unlisted", "allowed"]
    assert judge_host(network, [], "b.test", 443) == "denied"


def test_deny_beats_lists_grants_and_an_open_network():
    network = policy("a.test", "*", deny=["a.test", "8.8.8.8", "localhost"], open=True)
    assert judge_host(network, ["a.test"], "a.test", 80) == "denied"
    assert judge_address(network, [], "b.test", 80, "8.8.8.8") == "denied"
    assert all(denies(network, host) for host in ["A.TEST.", "a.test:1", "134744072", "[::1]", "127.1", "no host"])


def test_a_grant_is_never_a_pattern():
    assert judge_host(policy(), ["*", "*.test"], "a.test", 80) == "unlisted"


@pytest.mark.parametrize("listed", ["localhost:5432", "127.0.0.1:5432", "[::1]:5432"])
@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "::1"])
def test_the_spellings_of_loopback_mean_the_same_port(listed, host):
    assert judge_host(policy(listed), [], host, 5432) == judge_host(policy(), [listed], host, 5432) == "allowed"
    assert judge_host(policy(listed), [listed], host, 5433) == "local"


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "127.9.9.9",
        "0.0.0.0",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "100.64.0.1",
        "198.18.0.1",
        "224.0.0.1",
        "255.255.255.255",
        "::",
        "::1",
        "fd12::1",
        "fec0::1",
        "ff02::1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
        "::a00:1",
    ],
)
def test_a_local_address_needs_itself_or_a_listed_exact_name(address):
    wide = policy("*", "*.a.test", "10.*", open=True)
    assert judge_host(wide, [], address, 80) == "local"
    assert judge_address(wide, ["x.a.test:80"], "x.a.test", 80, address) == "local"
    assert judge_address(wide, [join_endpoint(address, 80)], "x.a.test", 80, address) == "allowed"
    assert judge_address(policy("x.a.test"), [], "x.a.test", 80, address) == "allowed"
    assert judge_address(policy("*", "x.a.test:443"), [], "x.a.test", 80, address) == "local"
    assert judge_host(policy(address), [], address, 80) == "allowed"


@pytest.mark.parametrize("address", ["169.254.7.7", "fe80::1", "64:ff9b::a9fe:707", "100.100.100.200", "fd00:ec2::254"])
def test_a_link_local_address_needs_itself_in_the_configuration(address):
    network = policy("*", "a.test", open=True)
    assert judge_host(network, [address], address, 80) == "link_local"
    assert judge_address(network, [address], "a.test", 80, address) == "link_local"
    assert judge_address(policy("a.test", address), [], "a.test", 80, address) == "allowed"


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1", "64:ff9b::808:808"])
def test_a_public_address_is_listed_like_a_name(address):
    assert judge_host(policy(), [], address, 80) == "unlisted"
    assert judge_host(policy(open=True), [], address, 80) == judge_host(policy("*"), [], address, 80) == "allowed"


@given(st.text() | st.text("ab0189xf.:[]*%-ü", max_size=14) | st.ip_addresses().map(str))
def test_any_text_is_refused_or_has_a_stable_spelling_that_can_be_judged(text):
    try:
        host, port = split_endpoint(text)
    except ValueError:
        return
    assert split_endpoint(join_endpoint(host, port)) == (host, port)
    assert check_pattern(check_pattern(text)) == check_pattern(text)
    assert judge_host(policy(), [], host, port) != "allowed"
    assert judge_host(policy(text), [], host, port) == "allowed"


def test_names_are_judged_without_heavy_imports():
    script = (
        "import sys; from turngate.policy.hosts import *; import turngate.sandbox.proxy.variables\n"
        "judge_host(NetworkPolicy(allow=(check_pattern('a.test'),)), [], 'a.test', 80)\n"
        "print(sorted({'turngate.policy.addresses', 'socket', 'h11'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
