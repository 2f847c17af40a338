"""Everything that has to be fetched or built before the network goes away. It is kept in .peers."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
STORE = CHECKOUT / ".peers"
VENV = STORE / "venv"
PYTHON = VENV / "bin/python"
NODE_MODULES = STORE / "node_modules"
WHEELS = STORE / "wheels"

PYTHON_PEERS = ("nono-py==0.16.0", "sandlock==0.9.0")
NODE_PEERS = ("@openai/codex@0.182.0", "@anthropic-ai/sandbox-runtime@0.0.84")
SOURCES = {"brotli": "1.1.0", "click": "8.2.1", "ptyprocess": "0.7.0", "waitress": "3.0.2"}
TOOLS = ("pytest==8.4.1", "uv")
PACKAGES_TO_INSTALL = ("flask==3.1.1", "requests==2.32.4", "rich==14.0.0")


def source(name):
    return STORE / "sources" / f"{name}-{SOURCES[name]}"


def pip(*arguments):
    subprocess.run([PYTHON, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments], check=True)


def make_environment():
    subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    pip("install", *TOOLS, f"{CHECKOUT}[mcp]")


def install_turngate():
    """As a user has it: from a wheel, which pip compiles to bytecode."""
    pip("install", "--compile", "--force-reinstall", "--no-deps", CHECKOUT)


def install_node_peer(package):
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", STORE, package], check=True)


def fetch_source(name):
    with tempfile.TemporaryDirectory() as folder:
        pip("download", "--no-deps", "--no-binary", name, "--dest", folder, f"{name}=={SOURCES[name]}")
        source(name).mkdir(parents=True, exist_ok=True)
        (archive,) = Path(folder).iterdir()
        subprocess.run(["tar", "-xf", archive, "--no-same-owner", "--strip-components=1"], cwd=source(name), check=True)


def fetch_wheels():
    shutil.rmtree(WHEELS, ignore_errors=True)
    pip("download", "--only-binary", ":all:", "--dest", WHEELS, *PACKAGES_TO_INSTALL)


def once(label, version, step, *arguments):
    stamp, wanted = STORE / "done" / label.replace("/", "-"), repr(version)
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Preparing {label} ...", file=sys.stderr)
        step(*arguments)
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.write_text(wanted)


def digest(files):
    return hashlib.sha256(b"".join(bytes(file) + file.read_bytes() for file in sorted(files))).hexdigest()


def prepare():
    once("environment", (TOOLS, digest([CHECKOUT / "pyproject.toml"])), make_environment)
    once("turngate", digest((CHECKOUT / "src").rglob("*.py")), install_turngate)
    once("wheels", PACKAGES_TO_INSTALL, fetch_wheels)
    for name, version in SOURCES.items():
        once(name, version, fetch_source, name)
    for peer in PYTHON_PEERS + NODE_PEERS:
        try:
            once(peer, peer, *((pip, "install", peer) if peer in PYTHON_PEERS else (install_node_peer, peer)))
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"Going on without {peer}: {error}", file=sys.stderr)
