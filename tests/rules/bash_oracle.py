"""Generated scripts, and what bash really runs for them, with programs that only log their arguments."""

import os
import shutil
import signal
import subprocess

from turngate.rules.script import Script, every_command
from turngate.rules.words import UNKNOWN, program_name

PROGRAMS = ("aa", "bb", "cc")
SPELLINGS = [*PROGRAMS * 5, "'aa'", 'b"b"', "\\cc", "a\\\na", "$'\\x62b'", "c''c", "{aa,x}"]
ARGUMENTS = [
    *["x", "y", "-n", "k=v", "1", "0", "==", "=~", "é", "%", "a,b", "--", "]", "{}", "}", "!", "in", "$", "x#y"],
    *[
        "'p q'",
        '"p q"',
        "p\\ q",
        "''",
        '""#',
        "'a;b'",
        '"a\nb"',
        "\\;",
        "\\\n x",
        "x\\\ny",
        "$'a\\tb'",
        '$"t"',
        "{x,y}",
    ],
    *["$V", '"$V"', "${V}", "${V:-d}", "*", '"\\$(aa)"', "'$(aa)'", "'`aa`'", "\\ ", "\\\\", "x\r", "$((1+2))"],
]
REDIRECTS = [">o", "> o", ">>o", "2>&1", "2>o", "&>o", "<i", "0<i", "<>i", ">|o", ">&2", "3>&-", "<<<w", "{fd}>o"]
WORDS_AROUND = [
    *["$(@)", '"$(@)"', "x$(@)y", "`@`", '"`@`"', "<(@)", "${U:-$(@)}", '"${U:-`@`}"', "\"${U:-'$(@)'}\""],
    *["${V#$(@)}", "${V/v/`@`}", "$(( $(@) + 1 ))", "$[ $(@) + 1 ]", "${a[$(@)0]}", ">o$(@)", '<<<"$(@)"'],
]
SCRIPTS_AROUND = [
    *["@; @", "@ && @", "! @ || @", "@ | @", "@ |& @", "@\n@", "@ & wait", "@ &&\n@", "@ # c\n@", "@ # c \\\n@"],
    *["( @ )", "{ @; }", "{ @; } >o", "time @", "time { @; }", "time ! @", "coproc @; wait", "coproc N { @; }; wait"],
    *["if @; then @; else @; fi", "for v in 1; do @; done", "while @; do @; break; done", "until ! @; do @; done <j"],
    *["case x in x) @;; esac", "case $(@) in (*) @;& y) @;; esac", "f() { @; }; f", "function g { @; }; g"],
    *["[[ -n $(@) ]]", "[[ x =~ $(@) ]]", "[[ x == `@` ]]", "[ x ] && @", "[ -z x || @ ]", "(( $(@) 1 ))", "((@) )"],
    *["W=$(@)", "W=($(@))", "export W=$(@)", "W=1\n@", "export W\n@", "unset W\n@", "for ((n=0;n<1;n++)); do @; done"],
    *["aa <<E\n$(@)\nE\n@", "aa <<E\n`@`\nE\n@", "aa <<E\n  $(@)\nE\n@", "aa <<'E'\n$(bb)\nE\n@", "aa <<E x\nt\nE\n@"],
    "aa - <<'E' 2>&1 | bb\ncc\nE\n@",
    *["aa <<-E\n\t$(@)\n\tE\n@", "aa <<E | bb\nt\nE\n@", "aa <<E && bb x >o\nt\nE\n@", "aa <<E; bb\nt\nE\n@"],
    *["aa <<E\nEx\n'\nE\n@ #'", "aa <<E\n E\n'\nE\n@ #'", 'aa <<E"F"\nt\nEF\n@', "aa <<E <<F\nt\nE\nu\nF\n@"],
    *[
        "aa - <<E\nt\nE\n@",
        "aa -<<E\nt\nE\n@",
        "aa <<'E' # c\n\\t\nEx\nE\n@",
        "aa # <<'E'\n@\nE",
        "aa <<E >o y\n$V t\\\nE\nE\n@",
        "aa <<'E'\nt\\\nE\n@",
        "bash <<'S'\n@\nS\n:",
    ],
]
WRAPPERS = ["env", "env -u U K=1", "timeout 5", "timeout -s 9 -k1 5", "nice -n 1", "command", "nohup", "stdbuf -oL"]
NOISE = [*" \n\t\r\v;&|()<>'\"`\\$#{}[]=!-0", "\\\n", "$(", "${", "<<", "\\ ", "aa", " bb "]


def generate(random, depth=2):
    if depth and random.random() < 0.6:
        return _fill(random, random.choice(SCRIPTS_AROUND), depth)
    if depth and random.random() < 0.15:
        runner = random.choice(["bash -c", "bash -ec", "eval", "env bash -o pipefail -c"])
        return runner + " '" + generate(random, depth - 1).replace("'", "'\\''") + "'"
    words = random.choices(["K=1", "K='p q'", "K=", *REDIRECTS[:4]], k=random.random() < 0.2)
    words += random.choices(WRAPPERS, k=random.random() < 0.15)
    words.append(random.choice(SPELLINGS))
    for _ in range(random.randrange(4)):
        pool = random.choice([ARGUMENTS, ARGUMENTS, REDIRECTS, WORDS_AROUND if depth else ARGUMENTS])
        words.append(_fill(random, random.choice(pool), depth))
    return " ".join(words)


def _fill(random, template, depth):
    first, *rest = template.split("@")
    return first + "".join(generate(random, depth - 1) + part for part in rest)


def mutate(random, script):
    for _ in range(random.randint(1, 2)):
        at = random.randrange(len(script) + 1)
        script = script[:at] + random.choice([*NOISE, "", ""]) + script[at + random.randrange(2) :]
    return script


class Bash:
    def __init__(self, folder):
        self.folder = folder
        self.count = 0
        self.logs = folder / "logs"
        self.programs = folder / "bin"
        self.logs.mkdir()
        self.programs.mkdir()
        for name in PROGRAMS:
            (self.programs / name).write_text(f"#!/bin/sh\nprintf '%s\\0' {name} \"$@\" >$LOG.$$\n")
            (self.programs / name).chmod(0o755)
        for name in ("bash", "env", "timeout", "nice", "nohup", "stdbuf"):
            (self.programs / name).symlink_to(shutil.which(name))
        (folder / "i").touch()

    def runs(self, script):
        # A straggler from an earlier script logs under an earlier number.
        self.count += 1
        process = subprocess.Popen(
            [self.programs / "bash", "--norc", "-c", "--", script],
            cwd=self.folder,
            env={
                "PATH": str(self.programs),
                "LOG": f"{self.logs}/{self.count}",
                "HOME": "~",
                "V": "v",
                "FUNCNEST": "3",
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            process.communicate(timeout=0.5)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.stderr.close()
            process.wait()
        ran = set()
        for log in self.logs.glob(f"{self.count}.*"):
            ran.add(tuple(log.read_bytes().decode(errors="replace").split("\0")[:-1]))
            log.unlink()
        return ran - {()}


def unseen(script, ran):
    """The commands that ran and that the reading does not account for, and whether it claimed to be complete."""
    reading = Script(script)
    seen = [command.words for command in every_command(reading.commands)]
    return [argv for argv in ran if not any(_accounts_for(words, argv) for words in seen)], reading.understood


def _accounts_for(words, argv):
    for index, word in enumerate(words):
        if UNKNOWN in word:
            return index > 0 or "$" not in word
        if index >= len(argv) or (word if index else program_name(word)) != argv[index]:
            return False
    return len(words) == len(argv)
