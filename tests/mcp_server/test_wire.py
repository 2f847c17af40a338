"""The real process, under a client that replays, abandons, cancels and goes away."""

import json
import shlex
import signal
import subprocess
import sys

import pytest

from tests.mcp_server.support import MODERN, yes_to
from tests.support import TURNGATE, bare, eventually, needs, processes_with, turngate_cli

both_generations = pytest.mark.parametrize("version", ["2025-06-18", MODERN])


def test_a_ticket_works_once_and_for_its_own_call_alone(wire, workspace, outside):
    client, command = wire(), f"echo run >> runs; echo x >> {outside}/file"
    answer = yes_to(client.shell(command))
    strays = [
        client.shell(f"{command}; touch other", **answer),
        client.shell(command, **{**answer, "requestState": "guessed"}),
        client.shell(command, inputResponses=answer["inputResponses"]),
    ]
    assert not (outside / "file").exists()

    asked_again = client.shell(command, requestState=answer["requestState"])
    strays.append(client.shell(command, **answer))
    assert client.shell(command, **yes_to(asked_again))["structuredContent"]["exit_code"] == 0
    strays.append(client.shell(command, **yes_to(asked_again)))

    assert all(stray["isError"] and "no open question" in stray["content"][0]["text"] for stray in strays)
    assert ((workspace / "runs").read_text(), (outside / "file").read_text()) == ("run\nrun\n", "x\n")
    assert not (workspace / "other").exists()


@needs("curl")
def test_a_question_that_is_never_answered_ends_its_command(wire, site, marker):
    client, command = wire("--question-timeout", 1.5), f"sleep {marker} & {site.fetch}; wait"
    question = client.shell(command)
    assert processes_with(marker)
    eventually(lambda: not processes_with(marker))
    assert (client.shell(command, **yes_to(question))["isError"], site.visits) == (True, 0)


def test_an_unanswered_form_is_withdrawn_and_counts_as_no(wire, outside):
    client = wire("--question-timeout", 0.1, version="2025-06-18", capabilities={"elicitation": {}})
    client.start(f"touch {outside}/file")
    form = client.read()
    field = form["params"]["requestedSchema"]["properties"]["answer"]
    assert (field["enum"][0], field["enumNames"][0]) == ("accept", "yes, this once")
    assert client.read()["params"]["requestId"] == form["id"]
    record = client.read()["result"]["structuredContent"]
    assert (record["status"], "did not answer" in record["reason"]) == ("denied", True)
    assert not (outside / "file").exists()


def test_a_client_with_the_url_mode_alone_is_not_asked(wire, outside):
    result = wire(capabilities={"elicitation": {"url": {}}}).shell(f"touch {outside}/file")
    assert result["structuredContent"]["status"] == "denied"


@both_generations
def test_progress_and_cancellation(wire, marker, version):
    client = wire(version=version)
    number = client.start(f"printf 'one\\ntwo\\033[2J\\n'; sleep {marker}", meta={"progressToken": "p"})
    while (progress := client.read()["params"])["message"] == "running":
        pass
    assert (progress["progressToken"], progress["message"]) == ("p", "two\\x1b[2J")
    assert processes_with(marker)
    client.send(method="notifications/cancelled", params={"requestId": number})
    eventually(lambda: not processes_with(marker))
    assert client.shell("echo next")["structuredContent"]["stdout"] == "next\n"


@needs("curl")
def test_cancelling_a_call_withdraws_its_form_and_ends_its_command(wire, site, marker):
    client = wire(version="2025-11-25")
    number = client.start(f"sleep {marker} & {site.fetch}; wait")
    form = client.read()
    assert processes_with(marker)
    client.send(method="notifications/cancelled", params={"requestId": number})
    assert client.read()["params"]["requestId"] == form["id"]
    client.send(id=form["id"], result={"action": "accept"})
    eventually(lambda: not processes_with(marker))
    assert site.visits == 0


@pytest.mark.parametrize("how", ["input", "output", signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_commands_end_with_the_server(wire, marker, how):
    client = wire()
    client.start(f"sleep {marker}")
    eventually(lambda: processes_with(marker))
    if how == "input":
        client.process.stdin.close()
    elif how == "output":
        client.process.stdout.close()
        client.start("true")
    else:
        client.process.send_signal(how)
    statuses = {"input": 0, "output": 141, signal.SIGTERM: 143, signal.SIGINT: 130, signal.SIGKILL: -9}
    assert client.process.wait(20) == statuses[how]
    eventually(lambda: not processes_with(marker))


def test_a_client_that_stops_reading_can_still_cancel(wire, workspace, marker):
    client = wire()
    number = client.start(f"sleep {marker}")
    client.start("yes | head -c 900000; touch printed")
    eventually(lambda: processes_with(marker) and (workspace / "printed").exists())
    assert client.process.stdout.peek(1)
    client.send(method="notifications/cancelled", params={"requestId": number})
    eventually(lambda: not processes_with(marker))
    assert client.read()["result"]["structuredContent"]["stdout"] == "y\n" * 450000


def test_a_byte_order_mark_is_skipped_and_no_command_reads_the_wire(wire):
    client = wire(version="2025-11-25")
    client.write(b'\xef\xbb\xbf{"jsonrpc": "2.0", "id": "marked", "method": "ping"}\r\n')
    assert client.read()["id"] == "marked"
    assert client.shell("cat; echo fine")["structuredContent"]["stdout"] == "fine\n"


@both_generations
def test_a_name_that_is_not_utf8_is_spelled_out(wire, outside, version):
    record = wire(version=version, capabilities={}).shell(f"touch {outside}/$'\\xff'")["structuredContent"]
    assert record["denials"][0]["target"] == f"{outside}/\\udcff"


def test_input_may_be_a_file(workspace, base):
    (base / "requests").write_text('{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}')
    with (base / "requests").open() as requests:
        ended = turngate_cli("mcp", "-C", workspace, stdin=requests)
    assert (ended.returncode, json.loads(ended.stdout)["id"]) == (0, 1)


def test_a_bad_flag_is_named_and_nothing_is_served(workspace):
    ended = turngate_cli("mcp", "-C", workspace, "--sandbox", "read-onyl")
    assert (ended.returncode, ended.stdout, "read-onyl" in ended.stderr) == (125, "", True)


def test_a_missing_sdk_names_the_extra():
    code = "import sys; sys.modules['mcp'] = None; from turngate.cli.main import main; sys.exit(main())"
    ended = subprocess.run([sys.executable, "-c", code, "mcp"], capture_output=True, text=True, check=False)
    assert (ended.returncode, "turngate[mcp]" in ended.stderr, "Traceback" in ended.stderr) == (125, True, False)


def test_a_closed_input_is_named(workspace):
    ended = bare(f"{shlex.join(TURNGATE)} mcp <&-", workspace)
    assert (ended.returncode, "is closed" in ended.stderr) == (125, True)
