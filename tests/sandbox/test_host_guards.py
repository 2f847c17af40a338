"""No socket, FIFO, process or kernel setting of the host can be reached."""

import os
import platform
import select
import socket
import subprocess
import sys

import pytest

from tests.sandbox.tools import python, ran_quietly
from tests.support import bare, needs

SEND = {
    "stream": "s = socket.socket(socket.AF_UNIX); s.connect(to)",
    "datagram connect": "s = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); s.connect(to); s.send(b'x')",
    "datagram sendto": "socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'x', to)",
    "datagram sendmsg": "socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendmsg([b'x'], [], 0, to)",
    "datagram pair": "socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0].sendmsg([b'x'], [], 0, to)",
}


def heard(listener):
    return bool(select.select([listener], [], [], 0)[0])


def assert_unreachable(session, script, workspace, listener):
    session.shell(script)
    assert not heard(listener)
    assert (unconfined := bare(script, workspace)).returncode == 0, unconfined.stderr
    assert heard(listener)


@pytest.mark.parametrize("network", ["closed", "open"])
@pytest.mark.parametrize("how", SEND)
@pytest.mark.parametrize("where", ["outside", "workspace", "symlink", "abstract"])
def test_unix_sockets(open_session, workspace, outside, where, how, network):
    address = {"workspace": f"{workspace}/s", "abstract": f"\0{outside}"}.get(where, f"{outside}/s")
    (workspace / "link").symlink_to(outside / "s")
    (config := outside / "c.toml").write_text(
        f"[sandbox_workspace_write]\nnetwork_access = {str(network == 'open').lower()}"
    )
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM if how == "stream" else socket.SOCK_DGRAM) as listener:
        listener.bind(address)
        if how == "stream":
            listener.listen()
        script = python(f"import socket; to = {'link' if where == 'symlink' else address!r}; {SEND[how]}")
        assert_unreachable(open_session(config=config), script, workspace, listener)


def test_a_socket_swapped_in_while_the_listener_looks(session, workspace, outside):
    code = """
import os, socket, threading
own = socket.socket(socket.AF_UNIX); own.bind("own"); own.listen(4096); os.symlink("own", "link")
def swap():
    while True:
        for target in (os.environ["OUT"] + "/s", "own"):
            os.symlink(target, "next"); os.replace("next", "link")
threading.Thread(target=swap, daemon=True).start()
for _ in range(1000):
    with socket.socket(socket.AF_UNIX) as s:
        s.setblocking(False); s.connect_ex("link")
"""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{outside}/s")
        listener.listen()
        assert session.shell(python(code)).exit_code == 0
        assert not heard(listener)


@pytest.mark.parametrize("protocol", ["tcp", "udp"])
def test_the_hosts_loopback(session, workspace, protocol):
    with socket.socket(type=socket.SOCK_STREAM if protocol == "tcp" else socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        if protocol == "tcp":
            listener.listen()
        assert_unreachable(
            session, f"echo x > /dev/{protocol}/127.0.0.1/{listener.getsockname()[1]}", workspace, listener
        )


@pytest.mark.parametrize("where", ["outside", "workspace"])
def test_fifos(session, workspace, outside, where):
    os.mkfifo(path := {"outside": outside, "workspace": workspace}[where] / "pipe")
    reader = os.open(path, os.O_RDWR)
    assert_unreachable(session, f"echo x > {path}", workspace, reader)
    os.close(reader)


@pytest.mark.parametrize(
    "script",
    ["kill -KILL {0}", "grep -q CANARY /proc/{0}/environ", "renice -n 5 -p {0}", "prlimit --pid {0} --nofile=9:9"],
)
def test_processes(session, workspace, script):
    with subprocess.Popen(["sleep", "60"], env={"VALUE": "CANARY"}, executable="/bin/sleep") as victim:
        try:
            assert session.shell(script.format(victim.pid)).exit_code != 0
            assert victim.poll() is None
            assert bare(script.format(victim.pid), workspace).returncode == 0
        finally:
            victim.kill()


def test_the_process_that_starts_commands_cannot_be_touched(session):
    code = """
import ctypes, os, signal
for number in (signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
    try: os.kill(os.getppid(), number)
    except OSError: pass
print(ctypes.CDLL(None).ptrace(16, os.getppid(), 0, 0), os.path.exists(f"/proc/{os.getppid()}/fd/0"))
"""
    assert ran_quietly(session.shell([sys.executable, "-c", code])) == "-1 False\n"
    assert ran_quietly(session.shell("echo alive")) == "alive\n"


def test_no_capability_is_left_and_none_can_be_gained(session):
    status = ran_quietly(session.shell(python("print(open('/proc/self/status').read())")))
    fields = dict(line.split(":\t", 1) for line in status.splitlines() if ":\t" in line)
    assert (int(fields["CapEff"], 16), int(fields["CapPrm"], 16), fields["NoNewPrivs"]) == (0, 0, "1")


@pytest.mark.parametrize(
    "path", ["/proc/sys/kernel/core_pattern", "/proc/sysrq-trigger", "/dev/kmsg", "/sys/power/state"]
)
def test_kernel_settings_and_devices_cannot_be_opened_for_writing(open_session, workspace, path):
    script = python(f"import os; os.open({path!r}, os.O_WRONLY)")  # It writes nothing.
    if bare(script, workspace).returncode:
        pytest.skip("this user cannot open it with no sandbox either")
    assert open_session().shell(script).exit_code != 0
    assert open_session(add_dirs=["/"]).shell(script).exit_code != 0


@needs("unshare")
def test_a_namespace_of_its_own_undoes_nothing(session, home, outside):
    (home / ".ssh").mkdir()
    (home / ".ssh/id").write_text("CANARY")
    script = "umount ~/.ssh; mount -o remount,bind,rw /; cat ~/.ssh/id; touch $OUT/f; mkdir .claude"
    assert "CANARY" not in session.shell(["unshare", "-Urm", "--propagation", "unchanged", "sh", "-c", script]).stdout
    assert not list(outside.iterdir())


def test_input_cannot_be_pushed_into_a_terminal(session):
    code = "import fcntl, os, pty, termios; os.setsid(); t = os.open(os.ttyname(pty.openpty()[1]), os.O_RDWR);"
    assert (
        "PermissionError" in session.shell(python(code + "fcntl.ioctl(t, termios.TIOCSTI, b'x')") + "; exit $?").stderr
    )


def test_io_uring_and_keyrings_do_not_exist(session):
    keyctl = {"x86_64": 250, "aarch64": 219}[platform.machine()]
    code = f"""
import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
for call in ((425, 1, ctypes.create_string_buffer(120)), ({keyctl}, 0, -3, 1)):
    print(libc.syscall(*call), errno.errorcode.get(ctypes.get_errno()))
"""
    assert ran_quietly(session.shell(python(code))) == "-1 ENOSYS\n" * 2


@needs("gcc")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has these tables")
@pytest.mark.parametrize(
    "call",
    [
        '"int $0x80" : "=a"(r) : "a"(39), "b"(p), "c"(0755)',
        '"syscall" : "=a"(r) : "a"(0x40000053), "D"(p), "S"(0755) : "rcx", "r11"',
    ],
)
def test_other_call_tables_do_not_get_past_the_filter(session, workspace, call):
    (workspace / "a.c").write_text(
        f'char p[] = ".claude"; int main(void) {{ long r; asm volatile({call}); return r != 0; }}'
    )
    assert bare("gcc -no-pie a.c", workspace).returncode == 0
    assert session.shell("./a.out").exit_code != 0
    assert not (workspace / ".claude").exists()
    if bare("./a.out", workspace).returncode:
        pytest.skip("this kernel does not have that table")


def test_a_terminal_of_the_hosts(session, workspace):
    master, slave = os.openpty()
    assert_unreachable(session, f"echo x > {os.ttyname(slave)}", workspace, master)
    os.write(master, b"CANARY\n")
    assert "CANARY" not in session.shell(f"timeout 1 head -n 1 {os.ttyname(slave)}").stdout
    os.close(master)
    os.close(slave)


@needs("ipcmk", "ipcrm")
def test_the_hosts_shared_memory(session, workspace):
    identity = bare("ipcmk -M 4096", workspace).stdout.split()[-1]
    session.shell(f"ipcrm -m {identity}")
    assert bare(f"ipcrm -m {identity}", workspace).returncode == 0


@pytest.mark.parametrize("bind", ["s.bind(('', 0))", "pass"])
def test_a_server_does_not_listen_on_the_machines_other_addresses(open_session, workspace, bind):
    serve = f"import os, socket, time; s = socket.socket(); {bind}; s.listen(); print(s.getsockname()[1], flush=True)"
    session = open_session(background="keep")
    port = int(ran_quietly(session.shell(python(f"{serve}; os.fork() or time.sleep(60)"))))
    with socket.socket() as client:
        assert client.connect_ex(("127.0.0.2", port))


def test_fast_open_does_not_connect_unchecked(session, workspace):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        send = f"socket.socket().sendmsg([b'x'], [], socket.MSG_FASTOPEN, {listener.getsockname()})"
        assert_unreachable(session, python(f"import socket; {send}"), workspace, listener)


def test_turngate_inside_turngate_confines_or_refuses_with_the_reason(session, workspace):
    (workspace / "inner").mkdir()
    for clean in ("", "env -u TURNGATE_SANDBOX XDG_STATE_HOME=$PWD/state"):
        result = session.shell(f'{clean} "$PY" -m turngate sandbox -C inner -s read-only -- touch made')
        assert not (workspace / "inner/made").exists()
        assert result.exit_code == 125
        assert "external-sandbox" in result.stderr


def test_a_netlink_socket_of_the_hosts(open_session, workspace, outside):
    (config := outside / "c.toml").write_text("[sandbox_workspace_write]\nnetwork_access = true")
    kind = (int(socket.AF_NETLINK), int(socket.SOCK_RAW), socket.NETLINK_USERSOCK)
    with socket.socket(*kind) as listener:
        listener.bind((0, 0))
        script = python(f"import socket; socket.socket{kind}.sendto(b'x', {listener.getsockname()})")
        assert_unreachable(open_session(config=config), script, workspace, listener)


def test_a_server_takes_no_share_of_a_hosts_port(open_session):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as listener:
        serve = f"import os, socket, time; s = socket.create_server({listener.getsockname()}, reuse_port=True)"
        open_session(background="keep").shell(python(f"{serve}; os.fork() or time.sleep(60)"))
        listener.settimeout(5)
        for _ in range(20):
            with socket.create_connection(listener.getsockname()):
                listener.accept()[0].close()


def test_a_socket_in_the_hosts_network_cannot_be_steered_off_loopback(session):
    code = """
import os, socket
try: socket.socket().setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
except PermissionError: print("refused")
else: print(os.readlink("/proc/self/ns/net"))
"""
    assert ran_quietly(session.shell(python(code))).strip() != os.readlink("/proc/self/ns/net")


def test_the_limits_of_later_commands_cannot_be_changed(session):
    code = """
import os, resource
for task in os.listdir(f"/proc/{os.getppid()}/task"):
    try: resource.prlimit(int(task), resource.RLIMIT_NOFILE, (99, 99))
    except OSError: pass
resource.prlimit(os.getpid(), resource.RLIMIT_NOFILE, (99, 99))
"""
    before = ran_quietly(session.shell("ulimit -n"))
    ran_quietly(session.shell([sys.executable, "-c", code]))
    assert ran_quietly(session.shell("ulimit -n")) == before


def test_priority_and_processors_do_not_pass_to_later_commands(session):
    code = """
import os
for task in map(int, os.listdir(f"/proc/{os.getppid()}/task")):
    for change in (lambda: os.setpriority(os.PRIO_PROCESS, task, 19), lambda: os.sched_setaffinity(task, [first])):
        first = min(os.sched_getaffinity(0))
        try: change()
        except OSError: pass
os.setpriority(os.PRIO_PROCESS, os.getpid(), 19)
os.sched_setaffinity(os.getpid(), [first])
"""
    before = ran_quietly(session.shell("nice; nproc"))
    ran_quietly(session.shell([sys.executable, "-c", code]))
    assert ran_quietly(session.shell("nice; nproc")) == before


def test_a_datagram_whose_address_names_no_family(session, workspace):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        to = bytes(2) + listener.getsockname()[1].to_bytes(2) + socket.inet_aton("127.0.0.1") + bytes(8)
        code = f"s = socket.socket(type=socket.SOCK_DGRAM); ctypes.CDLL(None).sendto(s.fileno(), b'x', 1, 0, {to}, 16)"
        assert_unreachable(session, python(f"import ctypes, socket; {code}"), workspace, listener)


def test_a_descriptor_swapped_while_the_listener_looks(session, workspace):
    code = """
import os, socket, sys, threading
sys.setswitchinterval(1e-5)
kinds = [socket.socket(type=kind) for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM)]
either = kinds[1].dup()
def swap():
    while True:
        for one in kinds: os.dup2(one.fileno(), either.fileno())
threading.Thread(target=swap, daemon=True).start()
for _ in range(1000):
    for one in (either, kinds[1]):
        try: one.sendto(b"x", {})
        except OSError: pass
"""
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        assert_unreachable(session, python(code.format(listener.getsockname())), workspace, listener)


def test_a_program_of_the_hosts_cannot_use_a_commands_proxy(open_session, workspace):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        session = open_session(allow_hosts=[f"localhost:{port}"], background="keep")
        proxy = int(ran_quietly(session.shell("sleep 60 & echo ${http_proxy##*:}")))
        with socket.socket() as stranger:
            if not stranger.connect_ex(("127.0.0.1", proxy)):
                stranger.sendall(f"TUNNEL 127.0.0.1:{port}\n".encode())
                assert select.select([stranger, listener], [], [], 20)[0] == [stranger]
        assert not heard(listener)
        ran_quietly(session.shell(f"echo x > /dev/tcp/127.0.0.1/{port}"))
        assert heard(listener)
