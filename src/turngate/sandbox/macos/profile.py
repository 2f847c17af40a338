"""The whole Seatbelt profile of one attempt."""

import os

from turngate.policy.access import PRIVATE
from turngate.policy.hosts import LOOPBACK, judge_host, split_endpoint
from turngate.sandbox.interface import Confinement
from turngate.sandbox.macos.files import write_file_rules
from turngate.sandbox.macos.sbpl import ProfileWriter
from turngate.sandbox.survey import Survey

# No service here acts for its caller. Those that do stay closed: launchd jobs, Launch Services, Apple events, the
# pasteboard, preferences and the keychain. So does `dirhelper`, without which the C library heeds TMPDIR.
_SERVICES = (
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
    "com.apple.system.notification_center",
    "com.apple.system.logger",
    "com.apple.logd",
    "com.apple.PowerManagement.control",
)
# `trustd` fetches whatever address a certificate names, so it is a way out as well.
_NETWORK_SERVICES = (
    "com.apple.trustd",
    "com.apple.trustd.agent",
    "com.apple.networkd",
    "com.apple.dnssd.service",
    "com.apple.SystemConfiguration.configd",
    "com.apple.SystemConfiguration.DNSConfiguration",
)
RESOLVER_SOCKET = "/private/var/run/mDNSResponder"
# Not all of `kern.`: `kern.procargs2` gives another process's variables.
_SETTINGS = (
    *("hw.", "machdep.", "sysctl.", "vm.loadavg", "net.routetable.", "security.mac.lockdown_mode_state"),
    *("kern.os", "kern.max", "kern.argmax", "kern.boot", "kern.hostname", "kern.version", "kern.ngroups"),
    *("kern.usrstack", "kern.secure_kernel", "kern.tcsm_", "kern.sysv.", "kern.ipc.", "kern.proc.", "kern.hv_"),
)

_PROCESSES = """\
(allow process-exec process-fork)
(deny process-info*)
(allow process-info* signal (target same-sandbox))
(allow ipc-posix-sem ipc-posix-shm)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow sysctl-write (sysctl-name "kern.tcsm_enable") (sysctl-name "kern.grade_cputype"))
(deny mach-lookup (xpc-service-name-prefix ""))
(allow system-socket (socket-domain AF_UNIX))"""
# F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a descriptor that is only for reading.
_FILE_CONTROLS = "(deny system-fcntl (fcntl-command 80 110))"
# The extension marks a terminal that the command opened itself. One that it was handed can be set up, not reopened.
_DEVICES = """\
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl file-read-metadata (regex #"^/dev/ttys[0-9]+$"))
(allow file-read* file-write-data file-ioctl
  (regex #"^/dev/(null|zero|u?random|tty|ptmx|dtracehelper|stdin|stdout|stderr|fd/[0-9]+)$"))
(allow file-read* (literal "/") (literal "/dev") (literal "/dev/fd") (literal "/dev/autofs_nowait"))
(allow file-read-metadata (literal "/tmp") (literal "/var") (literal "/etc"))"""


def profile_arguments(confinement: Confinement, survey: Survey, tag: str, proxy_port: int | None) -> list[str]:
    """The tag is also the name of a service that only this profile may look up, which marks its processes."""
    out = ProfileWriter(tag)
    out.add(_PROCESSES)
    out.add(_FILE_CONTROLS)
    out.allow("sysctl-read", (f'(sysctl-name-prefix "{prefix}")' for prefix in _SETTINGS))
    services = (*_SERVICES, *(_NETWORK_SERVICES if confinement.network.unrestricted else ()), tag)
    out.allow("mach-lookup", (f'(global-name "{name}")' for name in services))
    write_file_rules(out, survey)
    out.add(_DEVICES)
    _write_unix_sockets(out, confinement, survey)
    _write_network(out, confinement, proxy_port)
    return out.arguments()


def _write_unix_sockets(out: ProfileWriter, confinement: Confinement, survey: Survey) -> None:
    """Elsewhere, a socket of the command's could not be told from one of the host's."""
    own = [out.subpath(path) for path, access in survey.table.rules.items() if access == PRIVATE]
    granted = [os.path.realpath(target) for target in confinement.connect if target.startswith("/")]
    granted = [path for path in granted if survey.table.can_read(path)]
    granted += [RESOLVER_SOCKET] if confinement.network.unrestricted else []
    reachable = [*own, *(f"(path-literal {out.parameter(path)})" for path in granted)]
    out.allow("network-bind network-inbound", (f"(local unix-socket {place})" for place in own))
    out.allow("network-outbound", (f"(remote unix-socket {place})" for place in reachable))


def _write_network(out: ProfileWriter, confinement: Confinement, proxy_port: int | None) -> None:
    if confinement.network.unrestricted:
        out.allow("system-socket", ["(socket-domain AF_SYSTEM)", "(socket-domain AF_ROUTE)"])
        out.allow("network-bind network-inbound", ['(local ip "*:*")'])
        out.allow("network-outbound", ['(remote ip "*:*")'])
        return
    # The loopback is the host's own, so it opens port by port.
    served = [str(port) for port in confinement.publish]
    reached = [*([str(proxy_port)] if proxy_port else []), *served, *_loopback_ports(confinement)]
    out.allow("network-bind network-inbound", (f'(local tcp "localhost:{port}")' for port in served))
    out.allow("network-outbound", (f'(remote tcp "localhost:{port}")' for port in reached))


def _loopback_ports(confinement: Confinement) -> list[str]:
    network, ports = confinement.network, []
    granted = [target for target in confinement.connect if not target.startswith("/")]
    for entry in (*granted, *network.allow):
        if "*" not in entry and "?" not in entry:
            host, port = split_endpoint(entry)
            # Seatbelt's `localhost` is all of these at once.
            if host in LOOPBACK and all(judge_host(network, granted, name, port) != "denied" for name in LOOPBACK):
                ports.append(str(port or "*"))
    return ports
