"""Short ways to call the two tools."""


def start(session, cmd, **input):
    result = session.call("exec_command", {"cmd": cmd, "yield_time_ms": 250, **input})
    assert (result.status, result.exit_code) == ("completed", None), result.model_output
    return result.data["session_id"]


def write(session, job, chars="", **input):
    return session.call("write_stdin", {"session_id": job, "chars": chars, **input})


def finish(session, job, chars="", **input):
    return write(session, job, chars, yield_time_ms=30_000, **input)


def read_until(session, job, text, chars=""):
    seen = write(session, job, chars, yield_time_ms=250).model_output
    for _ in range(80):
        if text in seen:
            return seen
        seen += write(session, job, yield_time_ms=250).model_output
    raise AssertionError(f"{text!r} never came in {seen!r}")
