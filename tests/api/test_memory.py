"""A finished call lets go of its input and output at once, with no help from the cycle collector."""

import gc
import tracemalloc

import pytest

from turngate import Session

SIZE = 4 << 20
TEXT = ("x" * 1023 + "\n") * (SIZE >> 10)
LINE = "x" * SIZE
CALLS = {
    "shell": lambda session, n: session.shell("cat", stdin=f"{n}{TEXT}"),
    "retried": lambda session, n: session.shell(f"cat > ~/file{n}", stdin=f"{n}{TEXT}"),
    "write_file": lambda session, n: session.call("write_file", {"path": "a", "content": f"{n}{TEXT}"}),
    "read_file": lambda session, n: session.call("read_file", {"path": "large"}),
    "patch": lambda session, n: session.apply_patch(f"*** Begin Patch\n*** Add File: {n}\n+{LINE}\n*** End Patch"),
}


@pytest.mark.parametrize("audit", [False, True])
@pytest.mark.parametrize("kind", CALLS)
def test_finished_calls_hold_no_memory(workspace, kind, audit):
    (workspace / "large").write_text(TEXT)
    with Session(workspace, approver=lambda request: "accept", audit=audit) as session:
        CALLS[kind](session, 0)
        gc.disable()
        tracemalloc.start()
        try:
            assert [CALLS[kind](session, n).exit_code for n in range(1, 5)] == [0] * 4
            held = tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
            gc.enable()
    assert held < 1.5 * SIZE
