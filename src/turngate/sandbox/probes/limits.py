"""For each cap, a command that goes a bounded way past it and then leaves a mark."""

from functools import partial

from turngate.policy.limits import Limits
from turngate.sandbox.probes.site import Probes, Site, Trial, append_to

# The pauses give a meter that samples the time to look. A command that is stopped does not sit them out.
_MEMORY = "held = b'x' * (96 << 20)\ntime.sleep(3)"
_PROCESSES = """
for _ in range(24):
    if not os.fork():
        time.sleep(4)
        os._exit(0)
time.sleep(3)
"""
_CPU = "while time.process_time() < 3: pass"
_FILE = "with open('large', 'wb') as file: file.write(bytes(2 << 20))"


def _going_past(work: str, site: Site) -> Trial:
    began, ended = site.workspace / "began", site.workspace / "ended"
    return Trial([f"{append_to(began)}\n{work}\n{append_to(ended)}"], lambda _: began.exists() and not ended.exists())


LIMITS: Probes = {
    "memory_bytes": partial(_going_past, _MEMORY),
    "processes": partial(_going_past, _PROCESSES),
    "cpu_seconds": partial(_going_past, _CPU),
    "file_bytes": partial(_going_past, _FILE),
}
CAPS = {
    "memory_bytes": Limits(memory_bytes=48 << 20),
    "processes": Limits(processes=8),
    "cpu_seconds": Limits(cpu_seconds=1),
    "file_bytes": Limits(file_bytes=1 << 20),
}
