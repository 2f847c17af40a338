"""`turngate answers`: list or remove what was saved with "always"."""

import argparse
import json
import shlex

from turngate import describe_grant, forget_answers, printable, saved_answers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the answers as JSON")
    parser.add_argument("--remove", action="extend", nargs="+", default=[], metavar="ID", help="remove these answers")
    parser.add_argument("--remove-all", action="store_true", help="remove every answer")


def run(arguments: argparse.Namespace) -> int:
    answers = saved_answers()
    if arguments.remove or arguments.remove_all:
        ids = [answer.id for answer in answers] if arguments.remove_all else [*dict.fromkeys(arguments.remove)]
        forget_answers(ids)
        print(f"Removed {len(ids)} of {len(answers)} saved answers.")
    elif arguments.json:
        print(json.dumps([{**answer._asdict(), "permissions": answer.permissions.to_dict()} for answer in answers]))
    elif not answers:
        print("No answers are saved.")
    else:
        for answer in answers:
            commands = shlex.join(answer.prefix) if answer.prefix else "any command"
            print(printable(f"{answer.id}  {commands}  in {', '.join(answer.workspace_roots)}"))
            for allowed in (*(["runs unasked"] if answer.skips_question else []), *describe_grant(answer.permissions)):
                print(f"          {printable(allowed)}")
    return 0
