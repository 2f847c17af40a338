"""The parts that decide without a connection."""

import asyncio
import tempfile
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import types

from turngate import ApprovalRequest, Decision
from turngate.mcp import streams
from turngate.mcp.forms import decision_from, form_for
from turngate.mcp.limits import OPEN_BYTES, TICKETS
from turngate.mcp.tickets import Tickets
from turngate.mcp.turns import LONGEST_SECONDS, PAUSE_SECONDS, Turns


def test_an_empty_form_never_picks_the_retry_with_no_sandbox():
    offered = [Decision.ACCEPT_UNSANDBOXED, Decision.DECLINE, Decision.CANCEL, Decision.DEFER]
    request = ApprovalRequest("command", "c:retry", "c", "t", "shell", "/app", "x", available_decisions=offered)
    field = form_for(request, "2025-06-18", turn_span="").requested_schema["properties"]["answer"]
    assert (field["enum"], field["default"]) == (["accept_unsandboxed", "decline"], "decline")
    assert decision_from(request, types.ElicitResult(action="accept")) == "decline"
    picked = types.ElicitResult(action="accept", content={"answer": "accept_unsandboxed"})
    assert decision_from(request, picked) == "accept_unsandboxed"


def test_a_long_call_is_no_pause():
    turns = Turns(0)
    assert not turns.call_began(None, 1)
    assert not turns.call_began(None, 2 * PAUSE_SECONDS)
    turns.call_ended(3 * PAUSE_SECONDS)
    turns.call_ended(3 * PAUSE_SECONDS)
    assert turns.call_began(None, 4 * PAUSE_SECONDS)


def test_a_turn_with_no_pause_still_ends():
    turns, began = Turns(0), []
    for now in range(0, 2 * LONGEST_SECONDS + 1, PAUSE_SECONDS // 2):
        began += [now] * turns.call_began(None, now)
        turns.call_ended(now)
    assert began == [LONGEST_SECONDS, 2 * LONGEST_SECONDS]


@pytest.mark.anyio
async def test_the_oldest_ticket_makes_room():
    abandoned = []
    tickets = Tickets(60, abandoned.append)
    names = [tickets.issue("shell", {"a": 1, "b": 2}, number) for number in range(TICKETS + 1)]
    assert (abandoned, tickets.redeem(names[0], "shell", {"a": 1, "b": 2})) == ([0], None)
    assert tickets.redeem(names[1], "exec_command", {"a": 1, "b": 2}) is None
    assert tickets.redeem(names[1], "shell", {"b": 2, "a": 1}) == 1


@pytest.mark.anyio
async def test_the_oldest_large_ticket_makes_room_for_another():
    abandoned, large = [], {"stdin": "a" * (OPEN_BYTES // 3)}
    tickets = Tickets(60, abandoned.append)
    for number, input in enumerate(({}, large, large, {}, large)):
        tickets.issue("shell", input, number)
    assert abandoned == [1]


@given(st.lists(st.text("aé{\r", max_size=9)), st.integers(1, 12))
def test_lines_are_the_same_however_they_arrive(lines, chunk):
    async def read(file):
        return [line async for line in streams.read_lines(file.fileno())]

    with tempfile.TemporaryFile() as file, patch.multiple(streams, LINE_BYTES=8, _CHUNK=chunk):
        file.write("".join(f"{line}\n" for line in lines).encode())
        file.seek(0)
        got = asyncio.run(read(file))
    whole = [line.encode() for line in lines]
    assert got == [
        streams.Oversized(line) if len(line) > 8 else line for line in whole if line.strip() or len(line) > 8
    ]
