"""Writing configuration files in tests."""

import argparse
import json
from textwrap import dedent

from turngate.cli import trust as trust_command


def write(path, text, *, executable=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text).lstrip("\n"))
    if executable:
        path.chmod(0o755)
    return str(path)


def hooks_json(*commands, event="PreToolUse", matcher="", **options):
    handlers = [{"type": "command", "command": command, **options} for command in commands]
    return json.dumps({"hooks": {event: [{"matcher": matcher, "hooks": handlers}]}})


def run_trust(*arguments):
    parser = argparse.ArgumentParser()
    trust_command.add_arguments(parser)
    return trust_command.run(parser.parse_args([str(argument) for argument in arguments]))
