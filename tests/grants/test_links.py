"""Links and grants. A hard link across the edge of a grant would keep a file writable after it has ended."""

import pytest

from tests.grants.asked import grants, succeeded, with_permissions, writes
from tests.support import bare

LEAVING_A_LINK = {
    "out of it": 'ln "$G/f" kept',
    "into it": 'echo one > kept; rm "$G/f"; ln kept "$G/f" || cp kept "$G/f"',
    "moved in": 'echo one > kept; ln kept twin; mv twin "$G/f"',
    "moved out": 'ln "$G/f" "$G/twin"; mv "$G/twin" kept',
    "moved out in a folder": 'mkdir "$G/d"; ln "$G/f" "$G/d/twin"; mv "$G/d" d; mv d/twin kept',
}


@pytest.fixture(params=["outside", "protected"])
def folder(request, workspace, outside, monkeypatch):
    path = outside if request.param == "outside" else workspace / ".claude"
    path.mkdir(exist_ok=True)
    (path / "f").write_text("one\n")
    monkeypatch.setenv("G", str(path))
    return path


@pytest.mark.parametrize("script", LEAVING_A_LINK.values(), ids=LEAVING_A_LINK)
def test_no_link_outlasts_a_grant(answering, workspace, folder, script):
    session, _ = answering("accept")
    session.shell(script, **with_permissions(write=[folder]))
    succeeded(session.shell("echo two >> kept"))
    assert (folder / "f").read_text() == "one\n"
    bare(f"rm -rf kept d; {script}; echo two >> kept", workspace)
    assert (folder / "f").read_text() == "one\ntwo\n"


def test_nor_a_grant_of_one_file(answering, folder):
    session, _ = answering("accept")
    session.shell('ln "$G/f" kept', **with_permissions(write=[folder / "f"]))
    succeeded(session.shell("echo two >> kept"))
    assert (folder / "f").read_text() == "one\n"


@pytest.mark.parametrize("script", LEAVING_A_LINK.values(), ids=LEAVING_A_LINK)
def test_nor_a_grant_that_holds_the_workspace(answering, outside, monkeypatch, script):
    (outside / "app").mkdir()
    (outside / "f").write_text("one\n")
    monkeypatch.setenv("G", str(outside))
    session, _ = answering("accept", cwd=outside / "app")
    session.shell(script, **with_permissions(write=[outside]))
    succeeded(session.shell("echo two >> kept"))
    assert (outside / "f").read_text() == "one\n"


@pytest.mark.parametrize("script", ["ln f a/b/kept", "mkdir -p c/b && ln f c/b/kept && mv a old && mv c a"])
def test_nor_a_grant_that_holds_a_lasting_one(answering, outside, script):
    (outside / "a/b").mkdir(parents=True)
    (outside / "f").write_text("one\n")
    session, _ = answering("accept_for_session", "accept")
    session.call("request_permissions", {"permissions": {"write": [str(outside / "a/b")]}})
    session.shell(f'cd "$OUT" && {script}', **with_permissions(write=[outside]))
    succeeded(session.shell('echo two >> "$OUT/a/b/kept"'))
    assert (outside / "f").read_text() == "one\n"


def test_nor_by_the_name_of_a_backup_in_the_workspace(answering, workspace):
    (workspace / ".mcp.json").write_text("one\n")
    session, _ = answering("accept")
    session.shell("ln .mcp.json .mcp.json.old", **with_permissions(write=[workspace / ".mcp.json"]))
    succeeded(session.shell("echo two >> .mcp.json.old"))
    assert (workspace / ".mcp.json").read_text() == "one\n"


def test_nor_by_an_open_file_whose_name_is_gone(answering, folder):
    session, _ = answering("accept")
    script = 'ln "$G/f" "$G/twin"; exec 3< "$G/twin"; rm "$G/twin"; ln -L /proc/self/fd/3 kept'
    session.shell(script, **with_permissions(write=[folder]))
    succeeded(session.shell("echo two >> kept"))
    assert (folder / "f").read_text() == "one\n"


def test_a_granted_file_can_be_linked_to_its_backup(answering, outside):
    (outside / "f").touch()
    session, _ = answering("accept")
    succeeded(session.shell('ln "$OUT/f" "$OUT/f.old"', **with_permissions(write=[outside / "f"])))
    assert (outside / "f").stat().st_nlink == 2


def test_links_within_a_grant_and_renames_across_its_edge_work(answering, folder):
    session, _ = answering("accept")
    rename = "python3 -c 'import os, sys; os.rename(*sys.argv[1:])'"
    script = f'mkdir d && touch d/new && {rename} d "$G/d" && ln "$G/f" "$G/d/twin"'
    succeeded(session.shell(script, **with_permissions(write=[folder])))
    assert ((folder / "d/new").exists(), (folder / "f").stat().st_nlink) == (True, 2)


@pytest.mark.parametrize("before", ["touch tool", "ln -s absent tool"])
def test_a_symlink_in_a_shared_folder_is_replaced_with_a_grant_of_its_name(answering, workspace, home, before):
    (folder := home / ".local/bin").mkdir(parents=True, exist_ok=True)
    bare(before, folder)
    session, asked = answering("accept")
    succeeded(session.shell('ln -sf "$PWD/tool" ~/.local/bin/tool'))
    assert grants(asked) == [writes(folder / "tool")]
    assert [path.readlink() for path in folder.iterdir()] == [workspace / "tool"]
