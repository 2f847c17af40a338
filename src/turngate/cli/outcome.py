"""How a result ends a one-shot command."""

from turngate import Advice, Result
from turngate.cli.main import COULD_NOT_DO_ITS_JOB, TIMED_OUT, complain

_STATUSES = {
    "timed_out": TIMED_OUT,
    "failed": COULD_NOT_DO_ITS_JOB,
    "forbidden": 126,
    "declined": 126,
    "cancelled": 130,
}


def exit_status(result: Result, signal_received: int | None) -> int:
    if result.status == "cancelled" and signal_received:
        return 128 + signal_received
    return _STATUSES.get(result.status, result.exit_code or 0)


def report(result: Result, *, as_json: bool) -> None:
    if as_json:
        import json

        print(json.dumps(result.to_dict()), flush=True)
        return
    # Someone who has just declined the retry has seen the denials in the question.
    if result.denials and not (result.status == "denied" and result.approvals and result.approvals[-1].by == "user"):
        from turngate import describe_denial

        for denial in result.denials:
            complain(f"blocked: {describe_denial(denial)}")
    if result.reason:
        status = result.status.replace("_", " ")
        is_clear = result.status in ("completed", "denied") or result.reason.startswith(f"the user {status}")
        complain(result.reason if is_clear else f"{status}: {result.reason}")
    for note in result.notes:
        if not isinstance(note, Advice):
            complain(note)
