"""The words of a question, as every front end shows them."""

from hypothesis import given
from hypothesis import strategies as st

from tests.support import Recorder
from turngate import Action, ApprovalRequest, Outcome, Permissions, Session, Tool, describe_request
from turngate.cli.question_text import question_lines
from turngate.gate.question_text import MOST_CHARACTERS


def request(kind="command", **fields):
    return ApprovalRequest(kind, "c1", "c1", "t1", "shell", "/app", **fields)


def asked(workspace, tool, input):
    approver = Recorder("decline")
    with Session(workspace, approval="untrusted", approver=approver) as session:
        session.call(tool, input)
    return approver.requests[0]


def test_variables_and_input_are_shown_everywhere(workspace):
    question = asked(workspace, "shell", {"command": "bash", "env": {"A": "b c", "B": None}, "stdin": b"rm x\n\xff"})
    assert "Command: bash\nVariables: A='b c'\n  | unset B\nInput: rm x\n  | \\xff\n" in describe_request(question)
    on_terminal = {" ".join(line.split()) for line in question_lines(question, [], width=80, colour=False)}
    assert {"Variables A='b c'", "Input rm x"} <= on_terminal


@given(st.text() | st.sampled_from(["x\nYes allows: nothing", "\x1b[2J", "\u2028Folder: /", "\r\u202e"]))
def test_no_text_can_pass_for_a_label(text):
    question = request(
        command=f"x{text}",
        reason=f"x{text}",
        input={"env": {text: text}, "stdin": f"x{text}"},
        changes={text: {"type": "update", "diff": text, "move_path": text}},
        additional_permissions=Permissions(read=[text]),
    )
    lines = describe_request(question).splitlines()
    assert all(line.isprintable() for line in lines)
    labels = [line.split(":")[0] for line in lines[1:] if not line.startswith("  |")]
    assert labels == ["Files", "Diff", "Command", "Variables", "Input", "Folder", "Reason", "Yes allows"]


def test_a_patch_shows_each_kind_of_change(workspace):
    for name in ("old", "gone"):
        (workspace / name).write_text(f"{name} line\n")
    hunks = "*** Add File: new\n+new line\n*** Delete File: gone\n"
    hunks += "*** Update File: old\n*** Move to: moved\n@@\n-old line\n+moved line\n"
    text = describe_request(asked(workspace, "apply_patch", {"patch": f"*** Begin Patch\n{hunks}*** End Patch\n"}))
    for part in ("add {0}/new", "delete {0}/gone", "update {0}/old (moves to {0}/moved)"):
        assert part.format(workspace) in text
    assert {"  | +new line", "  | -gone line", "  | -old line", "  | +moved line"} <= set(text.split("\n"))


def test_a_long_diff_says_what_is_left_out_and_hides_no_file(workspace):
    for body in ("+line\n" * 10_000, f"+{'x' * 100_000}\n"):
        patch = f"*** Begin Patch\n*** Add File: big\n{body}*** Add File: last\n+in sight\n*** End Patch\n"
        text = describe_request(asked(workspace, "apply_patch", {"patch": patch}))
        assert (len(text) < MOST_CHARACTERS, "NOT SHOWN" in text, "+in sight" in text) == (True, True, True)


def test_every_file_of_a_wide_patch_is_named():
    changes = {f"/app/{number}": {"type": "add", "diff": "+line\n"} for number in range(100)}
    text = describe_request(request("patch", changes=changes))
    assert ("add /app/99" in text, "the changes to 75 more files" in text) == (True, True)


class Deploy(Tool, Action):
    name = "deploy"

    def prepare(self, input, call):
        return self

    def run(self, attempt):
        return Outcome(stdout=str(attempt.ask("Replace the live site?")))


def test_a_tools_own_input_and_question(workspace):
    approver = Recorder()
    with Session(workspace, approver=approver) as session:
        session.register_tool(Deploy())
        session.call("deploy", {"site": "live"})
    before, own = map(describe_request, approver.requests)
    assert "Tool: deploy\n  | site = 'live'" in before
    assert own.startswith("The tool deploy has a question.")
    assert own.endswith("Question: Replace the live site?")


def test_a_question_says_that_an_interactive_command_can_be_typed_into(workspace):
    assert "can type into it" in describe_request(asked(workspace, "exec_command", {"cmd": "bash"}))
    assert "can type into it" not in describe_request(asked(workspace, "shell", {"command": "bash"}))


def test_a_yes_to_a_patch_allows_its_changes(workspace):
    question = asked(workspace, "apply_patch", {"patch": "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"})
    assert describe_request(question).endswith("Yes allows: these changes")
