"""Real programs, given nothing but the proxy variables."""

import json
import os
import shutil
import sys
import tarfile
import zipfile
from importlib.util import find_spec

import pytest

from tests.network.servers import publish_repository


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture
def only_when_listed(proxy, site, workspace):
    def run(*command, **options):
        closed = proxy()
        assert closed.run(*command, cwd=workspace, **options).returncode != 0
        assert ({refusal.host for refusal in closed.refusals}, site.connections) == ({"a.test"}, 0)
        listed = proxy("a.test")
        done = listed.run(*command, cwd=workspace, **options)
        assert (done.returncode, listed.refusals) == (0, []), done.stderr
        return done.stdout

    return run


@needs("curl")
@pytest.mark.parametrize("how", ["", "--proxytunnel", '--proxy "$FTP_PROXY"'])
def test_curl(only_when_listed, site, how):
    assert only_when_listed("sh", "-c", f"curl -fsS {how} http://a.test:{site.port}/") == "hello"


@needs("curl")
def test_curl_with_tls(only_when_listed, tls_site, certificate):
    assert only_when_listed("curl", "-fsS", "--cacert", certificate.path, f"https://a.test:{tls_site.port}/") == "hello"


@needs("curl")
def test_a_redirect_is_checked_like_any_request(proxy, listen, site):
    moved = f"HTTP/1.1 302 Found\r\nLocation: http://b.test:{site.port}/\r\nContent-Length: 0\r\n\r\n".encode()
    server = listen(lambda sock: (sock.recv(4096), sock.sendall(moved)))
    done = proxy("a.test").run("curl", "-sSL", f"http://a.test:{server.port}/")
    assert ("blocked b.test" in done.stdout, site.connections) == (True, 0)


@needs("curl")
def test_only_loopback_bypasses_the_proxy(proxy, site):
    through = proxy()
    for host in "localhost", "127.0.0.1", "127.0.0.2":
        through.run("curl", "-sS", f"http://{host}:{site.port}/")
    assert ([refusal.host for refusal in through.refusals], site.connections) == (["127.0.0.2"], 2)


@needs("git")
def test_git(only_when_listed, site, workspace):
    publish_repository(site.folder)
    only_when_listed("git", "clone", f"http://a.test:{site.port}/r.git")
    assert (workspace / "r/file").read_text() == "content"


@pytest.mark.skipif(not find_spec("pip"), reason="needs pip")
def test_pip(only_when_listed, site, workspace):
    (site.folder / "demo").mkdir()
    with zipfile.ZipFile(site.folder / "demo/demo-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("demo.py", "content")
        wheel.writestr("demo-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n")
        wheel.writestr("demo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("demo-1.0.dist-info/RECORD", "")
    options = "--isolated install --disable-pip-version-check --no-compile --trusted-host a.test --target lib demo"
    command = [sys.executable, "-m", "pip", *options.split(), "--index-url", f"http://a.test:{site.port}/"]
    only_when_listed(*command, env={"PIP_CONFIG_FILE": os.devnull})
    assert (workspace / "lib/demo.py").read_text() == "content"


@needs("npm")
def test_npm(only_when_listed, site, workspace, home):
    registry = f"http://a.test:{site.port}"
    manifest = {"name": "demo", "version": "1.0.0", "dist": {"tarball": f"{registry}/demo.tgz"}}
    (site.folder / "package.json").write_text(json.dumps(manifest))
    with tarfile.open(site.folder / "demo.tgz", "w:gz") as archive:
        archive.add(site.folder / "package.json", "package/package.json")
    (site.folder / "demo").write_text(json.dumps({"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}))
    (workspace / "package.json").write_text("{}")
    (home / ".npmrc").write_text("proxy=http://127.0.0.1:1\nhttps-proxy=http://127.0.0.1:1\n")
    options = f"--registry {registry} --cache {home}/cache --no-audit --no-fund --no-update-notifier --fetch-retries 0"
    only_when_listed("npm", "install", "demo", *options.split())
    assert json.loads((workspace / "node_modules/demo/package.json").read_text())["version"] == "1.0.0"
