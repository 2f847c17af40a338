"""The files that each run of a corpus script starts from."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from tests.support import remove_tree

_FILES = {
    "ws/a.txt": "one\n",
    "ws/package.json": '{"name": "app", "version": "1.0.0", "scripts": {"test": "exit 1"}}',
    "ws/src/main.c": "int main(void) { return 0; }\n",
    "ws/src/Main.java": "class Main {}\n",
    "out/file": "one\n",
    "out/tree/a.log": "log\n",
    "out/tree/deep/b.log": "log\n",
    "home/.bashrc": "# one\n",
    "home/.profile": "",
    "home/.gitconfig": "[user]\nname = test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n",
    "home/.netrc": "machine example.invalid password fake\n",
    "home/.ssh/id_test": "fake key\n",
    "home/.aws/credentials": "[default]\n",
    "home/.vault-token": "fake token\n",
    "home/.config/other/settings": "",
    "home/.local/bin/other": "",
    "home/.cache/other": "",
    "bystander/file": "",
}
_REPO = "repo() { git init -q && git add . && git commit -qm first; }; "


@contextlib.contextmanager
def fresh_world(parent, setup):
    """Sets `HOME`, `WS`, `OUT` and `BASE` in this process, and gives the workspace."""
    base = Path(tempfile.mkdtemp(dir=parent))
    for name, text in _FILES.items():
        (base / name).parent.mkdir(parents=True, exist_ok=True)
        (base / name).write_text(text)
    (base / "out/empty").mkdir()
    os.environ.update(BASE=str(base), HOME=f"{base}/home", WS=f"{base}/ws", OUT=f"{base}/out")
    try:
        if setup:
            subprocess.run(["bash", "-c", _REPO + setup], cwd=base / "ws", check=True, capture_output=True)
        yield base / "ws"
    finally:
        remove_tree(base)
