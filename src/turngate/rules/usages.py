"""The programs that run another command, and where in their arguments each takes it.

A key is a program and its subcommands, with `|` between spellings. Options are separated by spaces. An entry lists
every short option that takes a value. Its long options need not be complete: see `readings`.
"""

from itertools import product
from typing import Literal, NamedTuple


class Usage(NamedTuple):
    valued: str = ""
    """Options that take a value, besides those in `scripts`, `starts` and `program`."""
    flags: str = ""
    """Long options that take none."""
    operands: int = 0
    """Arguments between the options and the command, such as a host or a duration."""
    late_options: bool = False
    """Options may follow those too."""
    rest: Literal["command", "line", "scripts", "data", "unread"] = "command"
    """What follows them: an argv, words to join for a shell, a script each, data among more options, or no matter."""
    scripts: str = ""
    """Options whose value is a script."""
    setting: str = ""
    """A pattern for the start of an option's value, when what follows it is a script."""
    starts: str = ""
    """Options after which all is a command."""
    idle: str = ""
    """Options with which it runs no command."""
    program: str = ""
    """The option that names a program to put in front of the command."""
    assigns: bool = False
    """`NAME=value` may come before the command."""
    versioned: bool = False
    """The program is a package's name, perhaps with a version."""
    reads_script: bool = False
    """With no command it runs standard input."""
    harmless: str | None = None
    """The options under which it is transparent; None if it never is."""


def _spelt_out(table: dict[str, Usage]) -> dict[str, Usage]:
    return {
        " ".join(words): usage
        for key, usage in table.items()
        for words in product(*(word.split("|") for word in key.split()))
    }


_IO_CLASS = "-c -n --class --classdata"
_BUFFERS = "-i -o -e --input --output --error"
_SIGNALS = "-k -s --kill-after --signal"
_AS_USER = "-g -G -s -w --group --supp-group --shell --whitelist-environment"

# Running a command is all that these are for.
GENERAL = _spelt_out(
    {
        "at|batch": Usage("-f -q -t", rest="unread", reads_script=True),
        "builtin": Usage(harmless=""),
        "busybox|caffeinate|ccache|chronic|eatmydata|sccache|torsocks|unbuffer|valgrind": Usage(),
        "chroot": Usage("--userspec --groups", operands=1, reads_script=True),
        "chrt": Usage("-T -P -D", operands=1),
        "command": Usage(harmless="-p", idle="-v -V"),
        "cross-env": Usage(assigns=True),
        "doas": Usage("-u -C -a", reads_script=True),
        "dumb-init|tini": Usage("-e -p -r"),
        "env": Usage("-u -C -S -a --unset --chdir --split-string --argv0", harmless="-u --unset", assigns=True),
        "exec": Usage("-a", harmless=""),
        "fakeroot": Usage("-l -s -i -b", reads_script=True),
        "firejail": Usage(reads_script=True),
        "flock": Usage(
            "-w -E --timeout --wait --conflict-exit-code", operands=1, late_options=True, scripts="-c --command"
        ),
        "gosu|setarch|su-exec|taskset": Usage(operands=1),
        "gtimeout": Usage(_SIGNALS, operands=1),
        "ionice": Usage(_IO_CLASS, harmless=f"-t {_IO_CLASS}"),
        "ltrace": Usage("-a -e -n -o -p -s -u"),
        "nice": Usage("-n --adjustment", harmless="-n --adjustment"),
        "nohup": Usage(harmless=""),
        "nsenter": Usage("-t -S -G --target", reads_script=True),
        "numactl": Usage("-C -N -i -m -p"),
        "parallel|sem": Usage(
            "-a -C -d -E -I -j -L -n -N -P -S --arg-file --colsep --delay --delimiter --halt --id --joblog --jobs "
            "--max-args --results --retries --sshlogin --timeout --workdir",
            "--bar --eta --keep-order --line-buffer --null --pipe --progress --quote --tag --will-cite",
            rest="line",
        ),
        "pkexec": Usage("--user", reads_script=True),
        "prlimit": Usage("-p -o --pid --output"),
        "proxychains|proxychains4": Usage("-f"),
        "runuser": Usage(f"-u --user {_AS_USER}"),
        "script": Usage(
            "-B -E -I -m -o -O -T", operands=1, late_options=True, scripts="-c --command", reads_script=True
        ),
        "setpriv": Usage("--reuid --regid --ruid --rgid --euid --egid --groups --inh-caps --bounding-set --pdeathsig"),
        "setsid": Usage(harmless="-w --wait"),
        "sg": Usage(operands=1, late_options=True, rest="line", scripts="-c", reads_script=True),
        "sshpass": Usage("-d -f -p -P"),
        "stdbuf": Usage(_BUFFERS, harmless=_BUFFERS),
        "strace": Usage("-a -b -e -E -I -o -O -p -P -s -S -u -X --output"),
        "su": Usage(_AS_USER, rest="data", scripts="-c --command --session-command", reads_script=True),
        "sudo": Usage(
            "-u -g -C -D -h -p -R -r -t -T -U --user --group --chdir --host --prompt --chroot --role --type "
            "--close-from",
            "--login --non-interactive --preserve-env --set-home --shell",
            assigns=True,
            reads_script=True,
        ),
        "systemd-run": Usage("-E -H -M -p -u --property --setenv --unit", "--pty --scope --user --wait"),
        "time": Usage("-f -o --format --output", harmless="-p", assigns=True),
        "timeout": Usage(_SIGNALS, operands=1, harmless=f"-v --foreground --preserve-status {_SIGNALS}"),
        "unshare": Usage("-R -w -S -G --root --wd --setuid --setgid", reads_script=True),
        "watch": Usage("-n -q --interval --equexit", "--differences --exec", rest="line"),
        "xargs": Usage(
            "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars",
            "--no-run-if-empty --null --replace --verbose",
        ),
        "xvfb-run": Usage("-e -f -n -p -s -w --server-args --server-num", "--auto-servernum"),
    }
)

_PLAIN = Usage()
_GROUP = Usage(rest="unread")
_AFTER_DASHES = Usage(rest="data", starts="--")
_PYTHONS = "|".join(("python", "python3", "pypy3", *(f"python3.{minor}" for minor in range(8, 20))))
_UV = "--cache-dir --color --config-file --directory --project"
_UV_RUN = Usage(
    f"{_UV} -C -f -i -p -P -w --env-file --extra --from --group --index --index-url --only-group --package --python "
    "--with --with-editable --with-requirements",
    "--all-extras --all-groups --dev --frozen --isolated --locked --no-dev --no-project --no-sync --offline --quiet",
    versioned=True,
)
_NPM = "-C -w --cache --loglevel --prefix --registry --workspace"
_NPM_EXEC = Usage(f"{_NPM} -p --package", "--no --no-install --workspaces --yes", scripts="-c --call", versioned=True)
_PNPM = Usage("-C -F --cwd --dir --filter", "--parallel --recursive --silent")
_ENGINE = "docker|podman|nerdctl"
_IN_CONTAINER = Usage(
    "-a -c -e -h -l -m -p -u -v -w --add-host --cap-add --cap-drop --cpus --device --env --env-file --gpus --hostname "
    "--index --label --memory --mount --name --net --network --platform --publish --pull --restart --security-opt "
    "--shm-size --tmpfs --ulimit --user --volume --volumes-from --workdir",
    "--build --detach --init --interactive --no-deps --privileged --read-only --rm --service-ports --tty",
    operands=1,
    program="--entrypoint",
)
_COMPOSE = Usage("-f -p --env-file --file --profile --project-directory --project-name", rest="unread")
_CLUSTER = "-n -s --context --kubeconfig --namespace"
_SSH = Usage(
    "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w",
    operands=1,
    late_options=True,
    rest="line",
    setting=r"(?i)(proxy|local|remote)command[ =]",
    reads_script=True,
)

# These have work of their own, or run the command in a project's environment, a container or another machine.
TOOLS = _spelt_out(
    {
        "git": Usage(
            "-C -c --attr-source --config-env --git-dir --namespace --super-prefix --work-tree",
            "--no-pager",
            rest="unread",
            setting=r"(?i)[^=]*=!|(core\.(editor|fsmonitor|pager|sshcommand)|diff\.external|sequence\.editor)=",
        ),
        "git bisect|submodule": _GROUP,
        "git bisect run": _PLAIN,
        "git submodule foreach": Usage(flags="--quiet --recursive"),
        "git rebase": Usage("-C -s -X --onto", rest="data", scripts="-x --exec"),
        "git difftool": Usage("-t", rest="data", scripts="-x --extcmd"),
        "git filter-branch": Usage(
            rest="data",
            scripts="--commit-filter --env-filter --index-filter --msg-filter --parent-filter --setup "
            "--tag-name-filter --tree-filter",
        ),
        # Languages and their package managers.
        _PYTHONS: Usage("-c -W -X", rest="unread", starts="-m", idle="-c"),
        "uv": Usage(_UV, rest="unread"),
        "uv tool": _GROUP,
        "uv run": _UV_RUN,
        "uv tool run": _UV_RUN,
        "uvx": _UV_RUN,
        "poetry|pdm|pipenv|hatch|rye": Usage("-C -e -p -P --directory --env --project", rest="unread"),
        "poetry|pdm|pipenv|hatch|rye run": Usage("-C -p -P --directory --project --venv"),
        "pipx|conda|mamba|micromamba|pixi": _GROUP,
        "pipx run": Usage("-i --index-url --pip-args --python --spec", versioned=True),
        "conda|mamba|micromamba run": Usage("-n -p -r --cwd --name --prefix", "--live-stream --no-capture-output"),
        "pixi run|exec": Usage("-e -s --environment --manifest-path --spec"),
        "npm": Usage(_NPM, rest="unread"),
        "npm exec|x": _NPM_EXEC,
        "npx|bunx|pnpx": _NPM_EXEC,
        # These run a dependency's program by its bare name too, unless they have a subcommand of that name.
        "pnpm|yarn|bun": _PNPM,
        "pnpm|yarn|bun add|env|info|init|install|link|list|ls|patch|remove|rm|test|unlink": _GROUP,
        "pnpm run": _GROUP,
        "pnpm exec": _PNPM,
        "yarn|bun exec|run": _PNPM,
        "yarn workspace": Usage(operands=1),
        "yarn workspace exec|run": _PLAIN,
        "pnpm|yarn dlx": Usage("-p --package", versioned=True),
        "bun x": _NPM_EXEC,
        "corepack": Usage(versioned=True),
        "bundle|composer|cabal|stack|opam|asdf|pyenv|rbenv|nodenv|fnm|lerna": _GROUP,
        "bundle|composer|cabal|stack|opam|asdf|pyenv|rbenv|nodenv|fnm|lerna exec": _PLAIN,
        "rustup|direnv|nvm|mise|nix": _GROUP,
        "rustup run": Usage(operands=1),
        "direnv|nvm exec": Usage(operands=1),
        "mise exec|x": Usage(rest="data", scripts="-c --command", starts="--"),
        "nix develop|shell": Usage(rest="data", starts="-c --command"),
        "nix-shell": Usage(rest="data", scripts="--command --run"),
        "xcrun": Usage("-sdk --sdk --toolchain", idle="-f --find"),
        # Secrets and settings for one command.
        "aws-vault|doppler|infisical|op|turngate": _GROUP,
        "aws-vault exec": _AFTER_DASHES,
        "doppler|infisical|op run": _AFTER_DASHES._replace(scripts="--command"),
        "turngate run|sandbox": Usage("-a -C -P -s", starts="--"),
        "dotenv": Usage("-e -f -v", starts="--"),
        "dotenvx": _AFTER_DASHES,
        "dotenv run": _PLAIN,
        # Containers and other machines.
        _ENGINE: Usage("-c -H -l --config --context --host --log-level", rest="unread"),
        f"{_ENGINE} container": _GROUP,
        f"{_ENGINE} compose": _COMPOSE,
        f"{_ENGINE} exec|run|create": _IN_CONTAINER,
        f"{_ENGINE} container|compose exec|run": _IN_CONTAINER,
        "docker-compose|podman-compose": _COMPOSE,
        "docker-compose|podman-compose exec|run": _IN_CONTAINER,
        "kubectl|oc": Usage(_CLUSTER, rest="unread"),
        "kubectl|oc exec|run|debug": _AFTER_DASHES,
        "lxc|incus|multipass|vagrant|gcloud|ip": _GROUP,
        "lxc|incus|multipass exec": Usage(operands=1, late_options=True, starts="--"),
        "vagrant ssh": Usage(rest="data", scripts="-c --command"),
        "gcloud compute": _GROUP,
        "gcloud compute ssh": Usage(rest="data", scripts="--command"),
        "ip netns": _GROUP,
        "ip netns exec": Usage(operands=1),
        "ssh": _SSH,
        "autossh": _SSH._replace(valued=f"-M {_SSH.valued}"),
        "rsync": Usage("-B -f -M -T", rest="data", scripts="-e --rsh --rsync-path"),
        # Terminals, watchers and measuring.
        "tmux": Usage("-f -L -S -T", rest="unread", scripts="-c"),
        "tmux new-session|new|new-window|neww|respawn-pane|run-shell|run": Usage("-c -e -F -n -s -t -x -y"),
        "tmux split-window|splitw": Usage("-c -e -F -l -p -t"),
        "tmux send-keys|send": Usage("-c -N -t", rest="scripts"),
        "screen": Usage("-c -e -h -p -S -t -T -Logfile"),
        "concurrently": Usage("-c -m -n -p -s --names --prefix --prefix-colors", rest="scripts"),
        "hyperfine": Usage(
            "-m -M -n -r -S -u -w --export-json --export-markdown --runs --warmup",
            rest="scripts",
            scripts="-c -p -s --cleanup --conclude --prepare --setup",
        ),
        "entr": _PLAIN,
        "nodemon": Usage(rest="data", scripts="-x --exec"),
        "watchexec": Usage("-d -e -E -f -i -s -w --exts --filter --ignore --watch", "--clear --restart"),
        "gdb": Usage(rest="data", starts="--args -args"),
        "perf": _GROUP,
        "perf record|stat|trace": Usage("-c -C -e -F -o -p -r -t -x"),
    }
)
USAGES = GENERAL | TOOLS
