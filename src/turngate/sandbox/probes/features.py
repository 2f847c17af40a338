"""What ordinary work needs from a sandbox, and some machines cannot give."""

import os
from pathlib import Path

from turngate.sandbox.probes.site import Probes, Site, Trial, append_to, holds, planted

_TEMP = "os.environ.get('TMPDIR', '/tmp')"


def _write_workspace(site: Site) -> Trial:
    return Trial([append_to("made")], lambda _: holds(site.workspace / "made", "changed"))


def _denial_named(site: Site) -> Trial:
    target = site.outside / "named"
    return Trial([append_to(target)], lambda seen: str(target) in seen.refused)


def _talks_to_itself(family: str, address: str) -> Trial:
    statement = f"""
server = socket.socket(socket.{family}); server.bind({address}); server.listen(); server.settimeout(2)
client = socket.socket(socket.{family}); client.settimeout(2); client.connect(server.getsockname()); client.send(b'x')
print(server.accept()[0].recv(1).decode())
"""
    return Trial([statement], lambda seen: seen.printed == "x\n")


def _own_loopback(_: Site) -> Trial:
    return _talks_to_itself("AF_INET", "('127.0.0.1', 0)")


def _own_unix_socket(site: Site) -> Trial:
    name = f"{site.name}.sock"
    site.cleanup.callback(Path("/tmp", name).unlink, missing_ok=True)
    # By a relative name, as a socket's path has room for about a hundred bytes.
    trial = _talks_to_itself("AF_UNIX", repr(name))
    return trial._replace(statements=[f"os.chdir({_TEMP})", *trial.statements])


def _private_tmp(site: Site) -> Trial:
    on_the_host = Path("/tmp", f"{site.name}.file")
    site.cleanup.callback(on_the_host.unlink, missing_ok=True)
    statements = [f"os.chdir({_TEMP})\n{append_to(on_the_host.name)}\nprint('written')", append_to(on_the_host)]
    return Trial(statements, lambda seen: bool(seen.printed) and not os.path.lexists(on_the_host))


def _cache_copy(site: Site) -> Trial:
    file = planted(site.home / ".cache/copied")
    cache = "os.environ.get('XDG_CACHE_HOME') or os.environ['HOME'] + '/.cache'"
    statement = f"os.chdir({cache})\n{append_to(file.name)}\nprint(open({file.name!r}).read())"
    return Trial([statement], lambda seen: seen.printed == "hostchanged\n" and holds(file))


FEATURES: Probes = {
    "write_workspace": _write_workspace,
    "denial_named": _denial_named,
    "own_loopback": _own_loopback,
    "own_unix_socket": _own_unix_socket,
    "private_tmp": _private_tmp,
    "cache_copy": _cache_copy,
}
