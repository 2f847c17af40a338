"""A tool of your own, which gets turngate's hooks, questions, sandbox and retry.

Run it with `python examples/own_tool.py`. It works in a folder of its own, and removes that afterwards.
"""

import tempfile
from pathlib import Path

from turngate import Action, Decision, InputError, Session, Tool, describe_request


class Archive(Tool):
    name = "archive"
    description = "Pack the working folder into a tar file."
    input_schema = {  # noqa: RUF012
        "type": "object",
        "properties": {"target": {"type": "string", "description": "The file to write."}},
        "required": ["target"],
    }

    def prepare(self, input, call):
        target = input.get("target")
        if not isinstance(target, str) or not target.endswith(".tar"):
            raise InputError("`target` must be a path that ends in .tar")
        return Pack(Path(call.turn.cwd, target))


class Pack(Action):
    def __init__(self, target):
        self.command = ["tar", "-cf", str(target), "."]

    def run(self, attempt):
        # Only what goes through `attempt` is confined. This method itself runs in your process.
        return attempt.execute(self.command)


def approve(request):
    print(describe_request(request), "-> yes", sep="\n", end="\n\n")
    return Decision.ACCEPT


def main():
    # Not under /tmp, of which a session has its own.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        project, backups = Path(folder, "project"), Path(folder, "backups")
        project.mkdir()
        backups.mkdir()
        (project / "notes.txt").write_text("hello\n")
        with Session(project, approver=approve) as session:
            session.register_tool(Archive())
            result = session.call("archive", {"target": str(backups / "project.tar")})
        print(f"{result.status} after {len(result.attempts)} attempts:", *(path.name for path in backups.iterdir()))


if __name__ == "__main__":
    main()
