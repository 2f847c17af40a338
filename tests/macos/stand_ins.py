"""Stands in for `sandbox-exec`, confining nothing, and for `log stream`: `stand_ins.py PROGRAM FOLDER ARGUMENTS...`.

If $REFUSE names a file that the profile has no parameter for, the first logs a refusal to create it, and fails.
"""

import json
import os
import re
import signal
import sys
import time


def sandbox_exec(folder, arguments):
    profile = arguments[1]
    parameters = [word.partition("=")[2] for word in arguments[2:] if word.startswith("-D")]
    command = arguments[2 + len(parameters) :]
    tag = re.search(r'\(with message "([^"]+)"\)', profile)[1]

    def report(what):
        with open(f"{folder}/log.ndjson", "a") as log:
            print(json.dumps({"processID": 0, "eventMessage": f"Sandbox: sh(1) deny(1) {what}\n{tag}"}), file=log)

    if "(allow default)" in profile:
        return report("file-read-data /dev/zero")
    with open(f"{folder}/environment.json", "w") as file:
        json.dump(dict(os.environ), file)
    if (target := os.environ.get("REFUSE")) and os.path.dirname(target) not in parameters:
        report(f"file-write-create {target}")
        sys.exit(1)
    assert command[0] == "--"
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return os.execv(command[1], command[1:])


def log(folder, arguments):
    wanted = re.search(r'CONTAINS "(.+)"', arguments[-1])[1]
    with open(f"{folder}/log.ndjson", "a+") as entries:
        print(f"Filtering the log data using {arguments[-1]}", flush=True)
        while True:
            time.sleep(0.05)  # The real one lags too.
            print(*(line for line in entries.readlines() if wanted in line), sep="", end="", flush=True)


if __name__ == "__main__":
    {"sandbox-exec": sandbox_exec, "log": log}[sys.argv[1]](sys.argv[2], sys.argv[3:])
