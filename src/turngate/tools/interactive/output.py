"""One call's share of a command's output."""

from codecs import utf_8_decode

from turngate.gate.job import Job
from turngate.gate.tool import Outcome
from turngate.sandbox.interface import Output

_LATER_BYTES_OF_A_CHARACTER = bytes(range(0x80, 0xC0))


def in_whole_characters(output: Output, job: Job) -> Output:
    """A character that straddles two polls goes to the second."""
    streams = [
        held + data for held, data in zip(job.unfinished_characters, (output.stdout, output.stderr), strict=True)
    ]
    stdout, stderr = streams
    if output.exit_code is None:
        stdout, stderr = (data[: len(data) - _unfinished_bytes(data)] for data in streams)
    job.unfinished_characters = (streams[0][len(stdout) :], streams[1][len(stderr) :])
    return output._replace(stdout=stdout, stderr=stderr)


def clipped(output: Output, most_bytes: int) -> Output:
    def clip(data: bytes) -> bytes:
        if len(data) <= most_bytes:
            return data
        half = most_bytes // 2
        head = data[: half - _unfinished_bytes(data[:half])]
        tail = data[-half:][:3].lstrip(_LATER_BYTES_OF_A_CHARACTER) + data[-half:][3:]
        about = b"at least " if output.truncated else b""
        return b"%s\n[... %s%d bytes omitted ...]\n%s" % (head, about, len(data) - len(head) - len(tail), tail)

    truncated = output.truncated or max(len(output.stdout), len(output.stderr)) > most_bytes
    return output._replace(stdout=clip(output.stdout), stderr=clip(output.stderr), truncated=truncated)


def still_running(outcome: Outcome, job: Job) -> Outcome:
    if outcome.exit_code is None:
        notes = [f"Process running with session ID {job.id}. Use write_stdin to read more, send input or end it."]
    else:
        notes = [f"Processes that it started are still running, with session ID {job.id}."]
    if outcome.refusals and outcome.exit_code is None:
        notes.append("A running command keeps its sandbox: to use a new permission, end it and start it again.")
    return outcome._replace(notes=(*outcome.notes, *notes), data={**outcome.data, "session_id": job.id})


def _unfinished_bytes(data: bytes) -> int:
    tail = data[-3:]
    return len(tail) - utf_8_decode(tail, "replace", False)[1]
