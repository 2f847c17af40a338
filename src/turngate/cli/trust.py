"""`turngate trust`: shows what a project's files would do, and pins their content."""

import argparse
import os

from turngate import ConfigError, ProjectReview, printable, review_project, revoke_trust, trusted_projects

EXIT_DECLINED = 126


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-C", "--cwd", default=".", metavar="DIR", help="a folder of the project (default: this one)")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("-y", "--yes", action="store_true", help="trust without asking")
    action.add_argument("--list", action="store_true", help="list the trusted projects, and whether each has changed")
    action.add_argument("--revoke", action="store_true", help="stop trusting the project")


def run(arguments: argparse.Namespace) -> int:
    if arguments.list:
        projects = trusted_projects()
        for line in [f"{root}: {fault or 'trusted'}" for root, fault in projects.items()] or ["No project is trusted."]:
            _say(line)
    elif arguments.revoke:
        _say(f"{revoke_trust(arguments.cwd)} is no longer trusted.")
    else:
        return _offer(review_project(arguments.cwd), ask=not arguments.yes)
    return 0


def _offer(review: ProjectReview, *, ask: bool) -> int:
    _say(f"Project {review.root}")
    for title, lines in review.sections.items():
        for line in ("", f"{title}:", *(f"  {line}" for line in lines)):
            _say(line)
    _say("")
    if review.is_trusted:
        _say("Already trusted, and unchanged.")
        return 0
    if ask and not _confirm():
        _say("Not trusted.")
        return EXIT_DECLINED
    review.trust()
    _say("Trusted. If any of these files changes, all of them are skipped until you trust them again.")
    return 0


def _confirm() -> bool:
    if not os.isatty(0):
        raise ConfigError("there is no terminal to ask on; pass --yes to trust these files")
    try:
        return input("Trust these files? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _say(line: str) -> None:
    print(printable(line))
