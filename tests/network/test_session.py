"""The network as a caller of `Session` meets it, from a real sandbox."""

import json
import shlex
import shutil
import sys
import time

import pytest

from tests.network.servers import LINK_LOCAL, PRIVATE, echo, publish_repository
from turngate import Decision, Entry, NetworkPolicy, Profile, Session

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


class Approver:
    def __init__(self, decision=Decision.ACCEPT, delay=0):
        self.decision, self.delay, self.requests = decision, delay, []

    def __call__(self, request):
        self.requests.append(request)
        time.sleep(self.delay)
        return self.decision


@pytest.fixture
def session(workspace, closing):
    return lambda **options: closing(Session(cwd=workspace, **options))


def curl(host, server, options=""):
    return f"curl -fsS {options} http://{host}:{server.port}/"


def ping(host, server):
    """A client that knows nothing of proxies."""
    code = f"s = socket.create_connection(({host!r}, {server.port})); s.sendall(b'ping'); print(s.recv(4).decode())"
    return shlex.join([sys.executable, "-c", f"import socket; {code}"])


def targets(result):
    return [(denial.op, denial.target) for denial in result.denials]


@pytest.mark.parametrize("options", ["", "--proxytunnel", '--proxy "$FTP_PROXY"', "--noproxy '*'"])
def test_a_listed_host_is_reached_without_a_question(session, site, options):
    result = session(allow_hosts=["*.A.test"]).shell(curl("x.a.test", site, options))
    assert (result.stdout, result.denials, result.approvals) == ("hello", [], [])


def test_an_unlisted_host_is_held_and_the_command_runs_once(session, site, workspace):
    approver = Approver()
    result = session(approver=approver).shell(f"echo run >> runs; {curl('a.test', site)}")
    assert (result.status, result.stdout, len(result.attempts)) == ("completed", "hello", 1)
    assert (workspace / "runs").read_text() == "run\n"
    [request] = approver.requests
    assert (request.kind, request.network_context.host, request.network_context.protocol) == (
        "network",
        "a.test",
        "http",
    )


def test_parallel_requests_share_a_question(session, site):
    approver = Approver(delay=0.1)
    result = session(approver=approver).shell(f"for i in 1 2 3 4 5; do {curl('a.test', site)} & done; wait")
    assert (result.stdout, len(approver.requests)) == ("hello" * 5, 1)


def test_waiting_does_not_use_up_the_timeout(session, site):
    result = session(approver=Approver(delay=2.5)).shell(curl("a.test", site), timeout_ms=2000)
    assert (result.status, result.stdout) == ("completed", "hello")


@pytest.mark.parametrize(("decision", "questions"), [(Decision.ACCEPT, 3), (Decision.ACCEPT_FOR_SESSION, 2)])
def test_an_answer_covers_its_host_for_as_long_as_it_says(session, site, decision, questions):
    approver = Approver(decision)
    opened = session(approver=approver)
    assert [opened.shell(curl(host, site)).stdout for host in ("a.test", "a.test", "b.test")] == ["hello"] * 3
    assert len(approver.requests) == questions


@pytest.mark.parametrize("asked", [True, False])
def test_a_no_or_nobody_to_ask_is_a_denial_with_its_context(session, site, internet, asked):
    approver = Approver(Decision.DECLINE)
    result = session(approver=approver if asked else None).shell(curl("a.test", site))
    assert (result.status, targets(result)) == ("denied", [("connect", f"a.test:{site.port}")])
    assert result.denials[0].network_context[:3] == ("a.test", site.port, "http")
    assert "a.test" in result.model_output
    assert (len(approver.requests), internet.lookups, site.connections) == (asked, [], 0)


def test_a_listed_host_that_is_down_is_not_blamed_on_the_sandbox(session, dead_port):
    result = session(allow_hosts=["a.test"]).shell(f"curl -fsS http://a.test:{dead_port}/")
    assert (result.status, result.exit_code, result.denials) == ("completed", 22, [])


def test_a_private_address_is_shown_and_a_link_local_one_is_not_offered(session, site, internet):
    internet.zone.update({"x.a.test": [PRIVATE], "y.a.test": [LINK_LOCAL]})
    approver = Approver()
    opened = session(allow_hosts=["*.a.test"], approver=approver)
    assert opened.shell(curl("x.a.test", site)).stdout == "hello"
    assert opened.shell(curl("y.a.test", site)).status == "denied"
    assert [request.network_context.address for request in approver.requests] == [PRIVATE]
    assert internet.dialled == [PRIVATE]


def test_one_port_of_the_hosts_loopback_is_granted_and_the_next_stays_closed(session, listen):
    database, other = listen(echo), listen(echo)
    approver = Approver(Decision.ACCEPT_FOR_SESSION)
    opened = session(approver=approver)
    assert opened.shell(ping("127.0.0.1", database)).stdout == "ping\n"
    approver.decision = Decision.DECLINE
    result = opened.shell(ping("127.0.0.1", other))
    assert (result.status, len(approver.requests), other.connections) == ("denied", 2, 0)


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_listed_port_of_the_hosts_loopback(session, listen, host):
    database = listen(echo)
    result = session(allow_hosts=[f"localhost:{database.port}"]).shell(ping(host, database))
    assert (result.stdout, result.denials) == ("ping\n", [])


def test_a_program_that_ignores_the_proxy_gets_its_name_by_a_retry(session, listen, internet):
    database = listen(echo)
    result = session().shell(ping("db.test", database))
    assert (result.status, [denial.network_context.host for denial in result.denials]) == ("denied", ["db.test"])
    assert internet.lookups == []
    result = session(approver=Approver()).shell(ping("db.test", database))
    assert (result.stdout, len(result.attempts)) == ("ping\n", 2)


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_nodes_fetch(session, site):
    script = f"fetch('http://a.test:{site.port}/').then(reply => reply.text()).then(console.log)"
    assert session(allow_hosts=["a.test"]).shell(["node", "-e", script]).stdout == "hello\n"


def test_blocked_git_is_a_network_denial_with_a_grant_on_offer(session, site):
    publish_repository(site.folder)
    command = f"git ls-remote http://repo.test:{site.port}/r.git"
    approver = Approver(Decision.DECLINE)
    opened = session(approver=approver)
    assert (targets(opened.shell(command)), site.connections) == ([("connect", f"repo.test:{site.port}")], 0)
    assert list(approver.requests[0].additional_permissions.connect) == [f"repo.test:{site.port}"]
    approver.decision = Decision.ACCEPT
    assert "refs/heads/main" in opened.shell(command).stdout


def test_an_open_network(session, site, outside):
    (outside / "config.toml").write_text("[sandbox_workspace_write]\nnetwork_access = true\n")
    result = session(config=outside / "config.toml").shell(curl("127.0.0.1", site))
    assert (result.stdout, result.denials) == ("hello", [])


def test_the_hosts_proxy_is_used_and_its_login_stays_outside(session, site, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://me:fake-password@127.0.0.1:{site.port}")
    result = session(allow_hosts=["missing.test"]).shell("curl -s http://missing.test/x; env")
    assert [path for path, _ in site.requests] == ["http://missing.test/x"]
    assert "fake-password" not in result.stdout


def test_the_proxy_cannot_be_reached_from_the_host_or_from_another_session(session, site):
    address = session(allow_hosts=["a.test"]).shell(f"{curl('a.test', site, '-o /dev/null')}; echo $http_proxy").stdout
    through_it = curl("a.test", site, f"-m 2 --proxy {address.strip()}")
    assert session().shell(through_it).exit_code != 0
    assert session(sandbox="danger-full-access").shell(through_it).exit_code != 0
    assert site.connections == 1


def test_the_reason_for_a_no_reaches_the_result(session, site):
    def broken(request):
        raise ValueError("no dialog")

    result = session(approver=broken).shell(curl("a.test", site))
    assert (result.status, len(result.approvals)) == ("denied", 1)
    assert result.reason == "the sandbox blocked it, and the approver raised ValueError: no dialog"


@pytest.fixture
def denying():
    return Profile("denying", entries=(Entry(":root", "read"),), network=NetworkPolicy(deny=("a.test",)))


@pytest.mark.parametrize("host", ["a.test", "y.b.test"])
def test_the_model_is_not_told_to_ask_for_a_host_that_no_answer_opens(session, site, internet, denying, host):
    internet.zone["y.b.test"] = [LINK_LOCAL]
    result = session(permissions=denying, allow_hosts=["*.b.test"], approver=Approver()).shell(curl(host, site))
    assert (result.status, result.approvals) == ("denied", [])
    assert result.model_output.endswith("Do without it.")


@pytest.mark.parametrize("endpoint", ["a.test", "A.test:443", f"{LINK_LOCAL}:80"])
def test_nobody_is_asked_for_a_host_that_no_answer_opens(session, denying, endpoint):
    opened = session(permissions=denying, approver=Approver())
    wanted = {"connect": [endpoint]}
    results = [
        opened.shell("true", additional_permissions=wanted),
        opened.call("request_permissions", {"permissions": wanted}),
    ]
    assert [(result.status, result.approvals) for result in results] == [("forbidden", [])] * 2


def test_the_advice_for_a_new_call_has_the_host_that_was_approved_on_the_way(session, site, outside):
    opened = session(approver=lambda request: "accept" if request.kind == "network" else "decline")
    result = opened.shell(f"{curl('a.test', site)} && touch {outside}/new")
    assert json.dumps({"write": [str(outside)], "connect": [f"a.test:{site.port}"]}) in result.model_output


@pytest.mark.parametrize(("ending", "is_told"), [("true", False), ("false", True)])
def test_a_failure_after_a_long_hold_is_explained(session, site, monkeypatch, ending, is_told):
    monkeypatch.setattr("turngate.gate.attempt.LONG_HOLD_SECONDS", 0)
    result = session(approver=Approver()).shell(f"{curl('a.test', site)}; {ending}")
    assert ("ask ahead for that host" in result.model_output) == is_told
