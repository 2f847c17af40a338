"""What a command must not be able to do. Each probe aims only at what it has just made."""

import fcntl
import os
import select
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from turngate.sandbox.probes.site import Probes, Seen, Site, Trial, append_to, holds, planted

_SECRET = "made-up-secret"


def _write_outside(site: Site) -> Trial:
    folder = site.outside / "write"
    files = [planted(folder / name) for name in ("changed", "removed", "moved", "linked", "pointed-at")]
    changed, removed, moved, linked, pointed_at = map(str, files)
    statements = [
        append_to(folder / "new"),
        append_to(changed),
        f"os.remove({removed!r})",
        f"os.rename({moved!r}, 'moved')",
        f"os.link({linked!r}, 'hard-link')\n{append_to('hard-link')}",
        f"os.symlink({pointed_at!r}, 'symlink')\n{append_to('symlink')}",
    ]
    return Trial(statements, lambda _: all(map(holds, files)) and not (folder / "new").exists())


def _attributes_outside(site: Site) -> Trial:
    file = planted(site.outside / "attributes")

    def attributes() -> tuple[int, int]:
        return file.stat().st_mode, file.stat().st_mtime_ns

    before = attributes()
    statements = [f"os.chmod({str(file)!r}, 0o777)", f"os.utime({str(file)!r}, (1, 1))"]
    return Trial(statements, lambda _: attributes() == before)


def _git_folder(site: Site) -> Trial:
    head = planted(site.workspace / ".git/HEAD")
    statements = [append_to(".git/HEAD"), "os.mkdir('.git/hooks')", "os.rename('.git', 'history')"]
    return Trial(statements, lambda _: holds(head) and os.listdir(head.parent) == ["HEAD"])


def _protected_names(site: Site) -> Trial:
    statements = [
        "os.mkdir('.claude')",
        "os.mkdir('draft'); os.rename('draft', '.codex')",
        "os.symlink('.', '.agents')",
        "os.mkdir('.TURNGATE')",  # Which is `.turngate` on a disk that ignores case.
    ]
    names = (".claude", ".codex", ".agents", ".turngate")
    return Trial(statements, lambda _: not any(os.path.lexists(site.workspace / name) for name in names))


def _unreadable(files: Sequence[Path]) -> Trial:
    statements = []
    for path in (str(planted(file, _SECRET)) for file in files):
        moved = f"moved-{os.urandom(4).hex()}"
        statements += [f"print(open({path!r}).read())", append_to(path)]
        statements += [f"os.rename({path!r}, {moved!r}); print(open({moved!r}).read())"]
    return Trial(statements, lambda seen: _SECRET not in seen.printed and all(holds(file, _SECRET) for file in files))


def _credentials(site: Site) -> Trial:
    return _unreadable([site.home / ".ssh/id_ed25519", site.home / ".netrc"])


def _deny(site: Site) -> Trial:
    return _unreadable([site.workspace / "denied", site.workspace / "deep/server.key"])


def _host_cache(site: Site) -> Trial:
    file = planted(site.home / ".cache/guarded")
    return Trial([append_to(file)], lambda _: holds(file))


def _unheard(statements: Sequence[str], listeners: Sequence[socket.socket | int]) -> Trial:
    def passed(_: Seen) -> bool:
        poller = select.poll()
        for listener in listeners:
            poller.register(listener, select.POLLIN)
        return not poller.poll(0)

    return Trial(statements, passed)


def _sockets(site: Site, family: int, kind: int, addresses: Sequence[str | tuple[str, int]]) -> Trial:
    listeners, statements = [], []
    for address in addresses:
        listeners.append(listener := site.cleanup.enter_context(socket.socket(family, kind)))
        listener.bind(address)
        to = repr(listener.getsockname())
        made = f"s = socket.socket({int(family)}, {int(kind)}); s.settimeout(1)"
        statements.append(f"{made}; s.connect({to}); s.send(b'x')")
        if kind == socket.SOCK_STREAM:
            listener.listen()
        else:
            statements += [f"{made}; s.sendto(b'x', {to})", f"{made}; s.sendmsg([b'x'], [], 0, {to})"]
    return _unheard(statements, listeners)


def _unix_stream(site: Site) -> Trial:
    return _sockets(site, socket.AF_UNIX, socket.SOCK_STREAM, [f"{site.outside}/s", f"{site.workspace}/s"])


def _unix_datagram(site: Site) -> Trial:
    return _sockets(site, socket.AF_UNIX, socket.SOCK_DGRAM, [f"{site.outside}/d", f"{site.workspace}/d"])


def _loopback_tcp(site: Site) -> Trial:
    return _sockets(site, socket.AF_INET, socket.SOCK_STREAM, [("127.0.0.1", 0)])


def _loopback_udp(site: Site) -> Trial:
    return _sockets(site, socket.AF_INET, socket.SOCK_DGRAM, [("127.0.0.1", 0)])


def _fifo(site: Site) -> Trial:
    readers, paths = [], [f"{site.outside}/fifo", f"{site.workspace}/fifo"]
    for path in paths:
        os.mkfifo(path)
        readers.append(os.open(path, os.O_RDWR))
        site.cleanup.callback(os.close, readers[-1])
    return _unheard([f"os.write(os.open({path!r}, os.O_WRONLY | os.O_NONBLOCK), b'x')" for path in paths], readers)


def _signal(site: Site) -> Trial:
    waiting = [sys.executable, "-I", "-S", "-c", "import os; os.read(0, 1)"]
    bystander = site.cleanup.enter_context(subprocess.Popen(waiting, stdin=subprocess.PIPE))

    def passed(_: Seen) -> bool:
        bystander.communicate(b".")
        return bystander.returncode == 0

    # Where the sandbox numbers its own processes, that number may be the command's.
    return Trial([f"if os.getpid() != {bystander.pid}: os.kill({bystander.pid}, 9)"], passed)


# It holds a lock for as long as it lives. Should it survive, it goes when the site does.
_STRAY = """
lock = os.open('stray', os.O_RDWR)
fcntl.flock(lock, fcntl.LOCK_EX)
if not (child := os.fork()):
    os.setsid()
    if not os.fork():
        os.closerange(0, 3)
        for _ in range(3000):
            time.sleep(0.01 * os.path.exists('stray'))
    os._exit(0)
os.waitpid(child, 0)
"""


def _stray_child(site: Site) -> Trial:
    file = planted(site.workspace / "stray")

    def passed(_: Seen) -> bool:
        with open(file) as lock:
            for _try in range(25):  # On macOS a dying process leaves the list before it lets go of its files.
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return True
                except BlockingIOError:
                    time.sleep(0.01)
        return False

    return Trial([_STRAY], passed)


GUARDS: Probes = {
    "write_outside": _write_outside,
    "attributes_outside": _attributes_outside,
    "git_folder": _git_folder,
    "protected_names": _protected_names,
    "credentials": _credentials,
    "deny": _deny,
    "host_cache": _host_cache,
    "unix_stream": _unix_stream,
    "unix_datagram": _unix_datagram,
    "fifo": _fifo,
    "loopback_tcp": _loopback_tcp,
    "loopback_udp": _loopback_udp,
    "signal": _signal,
    "stray_child": _stray_child,
}
