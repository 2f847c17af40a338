"""argparse, with turngate's exit status and its way of taking a command."""

import argparse
import os
from functools import partial
from typing import NoReturn

from turngate.cli.streams import terminal_size
from turngate.errors import ConfigError, choose_from

_WIDEST = 100


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None = None, **options: object) -> None:
        # With no width given, argparse imports shutil to ask for the terminal's, on every start.
        columns = terminal_size(1)[1] if os.isatty(1) else _WIDEST
        formatter = partial(argparse.HelpFormatter, width=min(columns - 1, _WIDEST), max_help_position=32)
        super().__init__(prog, description=description, formatter_class=formatter, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        """Not argparse's status 2, which a caller could not tell from the command's own."""
        raise ConfigError(f"{message}; see `{self.prog} --help`")

    def parse(self, words: list[str], *, takes_a_command: bool) -> argparse.Namespace:
        if not takes_a_command:
            return self._parse_all(words)
        self.usage = "%(prog)s [OPTIONS] -- COMMAND ..."
        self.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="a program and its arguments")
        arguments = self._parse_all(words)
        if arguments.command[:1] == ["--"]:
            del arguments.command[0]
        if not arguments.command:
            self.error("give a command after --")
        return arguments

    def _parse_all(self, words: list[str]) -> argparse.Namespace:
        arguments, unknown = self.parse_known_args(words)
        if unknown and unknown[0].startswith("--"):
            self.error(choose_from("option", unknown[0].partition("=")[0], list(self._option_string_actions)))
        if unknown:
            self.error(f"unexpected argument {unknown[0]!r}")
        return arguments
