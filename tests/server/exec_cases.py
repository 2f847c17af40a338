"""`command/exec` requests, each with the result or error code that both turngate and Codex give."""

import base64

from tests.server.client import FULL_ACCESS

READ_ONLY = {"type": "readOnly"}
STREAMS = {"processId": "p", "streamStdoutStderr": True}


def sh(script, **params):
    return {"command": ["sh", "-c", script], **params}


def true(**params):
    return {"command": ["true"], **params}


def ran(exit_code=0, stdout="", stderr=""):
    return {"exitCode": exit_code, "stdout": stdout, "stderr": stderr}


def cases(workspace, outside):
    def touch(path, **params):
        return sh(f"exec 2>/dev/null; touch {path} && rm {path}", **params)

    writable = {"type": "workspaceWrite"}
    return [
        (sh("echo out; echo err >&2; exit 3"), ran(3, "out\n", "err\n")),
        (sh("exit 127"), ran(127)),
        (sh("exit 127", sandboxPolicy=FULL_ACCESS), ran(127)),
        (sh("kill -9 $$"), ran(137)),
        (sh("kill -15 $$", sandboxPolicy=FULL_ACCESS), ran(143)),
        ({"command": ["printf", "%s|", "a b", "", "é😀", "$x"]}, ran(0, "a b||é😀|$x|")),
        ({"command": ["cat"]}, ran()),
        ({"command": ["pwd"]}, ran(0, f"{workspace}\n")),
        ({"command": ["pwd"], "cwd": str(outside)}, ran(0, f"{outside}\n")),
        ({"command": ["pwd"], "cwd": ".."}, ran(0, f"{workspace.parent}\n")),
        (sh('echo "$A ${HOME-unset}"', env={"A": "1", "HOME": None}), ran(0, "1 unset\n")),
        (true(someNewMember=1), ran()),
        (sh("echo a; sleep 30", timeoutMs=1000), ran(124, "a\n")),
        (sh("sleep 30", timeoutMs=0), ran(124)),
        (true(disableTimeout=True), ran()),
        (sh("printf abcdef; printf uvwxyz >&2", outputBytesCap=4), ran(0, "abcd", "uvwx")),
        (sh("echo a", outputBytesCap=0), ran()),
        (sh("yes 2>/dev/null | head -c 1500000"), ran(0, "y\n" * (1 << 19))),
        (sh("yes 2>/dev/null | head -c 1500000", disableOutputCap=True), ran(0, "y\n" * 750_000)),
        (touch("a", sandboxPolicy=READ_ONLY), ran(1)),
        (touch("a", permissionProfile=":read-only"), ran(1)),
        (touch("a", sandboxPolicy=writable), ran()),
        (touch("a", permissionProfile=":workspace", cwd=str(outside)), ran()),
        (touch(outside / "a", sandboxPolicy=writable), ran(1)),
        (touch(outside / "a", sandboxPolicy={**writable, "writableRoots": [str(outside)]}), ran()),
        (touch(outside / "a", sandboxPolicy=FULL_ACCESS), ran()),
        (touch(outside / "a", permissionProfile=":danger-full-access"), ran()),
        (touch(outside / "a", sandboxPolicy={"type": "externalSandbox"}), ran()),
        (touch(f"/tmp/{workspace.parent.name}", sandboxPolicy=writable), ran()),
        (touch(f"/tmp/{workspace.parent.name}", sandboxPolicy={**writable, "excludeSlashTmp": True}), ran(1)),
        (true(sandboxPolicy={**writable, "writableRoots": [str(outside / "missing")]}), ran()),
        ({"command": []}, -32600),
        ({}, -32600),
        ({"command": "true"}, -32600),
        (true(tty=True), -32600),
        (true(tty=None), -32600),
        (true(streamStdin=True), -32600),
        (true(streamStdoutStderr=True), -32600),
        (true(outputBytesCap=-1), -32600),
        (true(sandboxPolicy={"type": "other"}), -32600),
        (true(sandboxPolicy={**writable, "writableRoots": ["relative"]}), -32600),
        (true(sandboxPolicy=READ_ONLY, permissionProfile=":read-only"), -32600),
        (true(permissionProfile="unknown"), -32600),
        (true(size={"rows": 1, "cols": 1}), -32602),
        (true(tty=True, processId="p", size={"rows": 0, "cols": 1}), -32602),
        (true(timeoutMs=1, disableTimeout=True), -32602),
        (true(outputBytesCap=1, disableOutputCap=True), -32602),
        (true(timeoutMs=-1), -32602),
        (true(cwd=str(outside / "missing")), -32603),
        ({"command": ["echo", "a\0"]}, -32603),
        ({"command": ["no-such-program"], "sandboxPolicy": FULL_ACCESS}, -32603),
        ({"command": ["/etc/passwd"], "sandboxPolicy": FULL_ACCESS}, -32603),
        ({"command": [""], "sandboxPolicy": FULL_ACCESS}, -32603),
    ]


def outcome(client, request_id):
    reply = client.reply(request_id)
    return reply["error"]["code"] if "error" in reply else reply["result"]


def check_single_requests(client, workspace, outside):
    for params, expected in cases(workspace, outside):
        assert outcome(client, client.send("command/exec", **params)) == expected, params
    for program in ("no-such-program", "/etc/passwd", ""):
        result = client.call("command/exec", command=[program])
        assert result["exitCode"] == 101
        assert program in result["stderr"]


def check_steering(client):
    def steer(action, **params):
        return outcome(client, client.send(f"command/exec/{action}", **{"processId": "p", **params}))

    def start(script, **params):
        client.seen.clear()
        request_id = client.send("command/exec", **sh(f"echo up; {script}", **STREAMS, **params))
        client.await_output("p", b"up")
        return request_id

    data = base64.b64encode(b"\xff\0line\n").decode()
    size = {"rows": 40, "cols": 100}
    assert [steer("write", deltaBase64=data), steer("resize", size=size), steer("terminate")] == [-32600] * 3
    assert [steer("write"), steer("write", deltaBase64="!"), steer("resize", size={**size, "rows": 0})] == [-32602] * 3

    running = start("cat; echo err >&2", streamStdin=True)
    assert outcome(client, client.send("command/exec", **true(processId="p"))) == -32600
    assert [steer("resize", size=size), steer("write", deltaBase64=data, closeStdin=True)] == [-32600, {}]
    assert outcome(client, running) == ran()
    assert (client.streamed("p"), client.streamed("p", "stderr")) == (b"up\n\xff\0line\n", b"err\n")

    running = start("cat; sleep 30", streamStdin=True)
    assert [steer("write", closeStdin=True), steer("write", deltaBase64=data)] == [{}, -32600]
    assert [steer("write", closeStdin=True), steer("terminate"), outcome(client, running)] == [{}, {}, ran(137)]

    running = start("sleep 30")
    assert [steer("write", deltaBase64=data), steer("terminate"), outcome(client, running)] == [-32600, {}, ran(137)]

    running = start("stty size; read x; stty size >&2; sleep 30", tty=True)
    client.await_output("p", b"24 80\r\n")
    assert [steer("resize", size=size), steer("write", deltaBase64="Cg==")] == [{}, {}]
    client.await_output("p", b"40 100\r\n")
    assert [steer("terminate"), outcome(client, running)] == [{}, ran(1)]

    for cap, delta in ((3, "YWJj"), (0, "")):
        client.seen.clear()
        assert client.exec("printf abcdef", outputBytesCap=cap, **STREAMS) == ran()
        expected = {"processId": "p", "stream": "stdout", "deltaBase64": delta, "capReached": True}
        assert client.sent("command/exec/outputDelta") == [expected]


def check_error_codes(client):
    """For a client that has not shaken hands."""

    def code(method, **params):
        return client.error(method, **params)["code"]

    assert code("command/exec", **true()) == -32600
    assert client.initialize(experimentalApi=False)["userAgent"].startswith("test/")
    granular = {"granular": dict.fromkeys(("sandbox_approval", "rules", "mcp_elicitations"), True)}
    codes = [
        code("initialize", clientInfo={"name": "a", "version": "1"}),
        code("no/such/method"),
        code("command/exec", **true(permissionProfile=":workspace")),
        code("thread/start", permissions=":workspace"),
        code("thread/start", approvalPolicy=granular),
        code("thread/start", approvalPolicy="sometimes"),
        code("thread/start", sandbox="open"),
        code("turn/start", threadId="unknown", input=[]),
        code("turn/interrupt", threadId="unknown", turnId="unknown"),
        code("permissionProfile/list", cursor="x"),
    ]
    assert set(codes) == {-32600}
    names = [":read-only", ":workspace", ":danger-full-access"]
    listed = [{"id": name, "description": None, "allowed": True} for name in names]
    assert client.call("permissionProfile/list") == {"data": listed, "nextCursor": None}
    assert client.call("permissionProfile/list", limit=1, cursor="1") == {"data": listed[1:2], "nextCursor": "2"}
