"""Programs that run another command. These scripts are only judged."""

import pytest

from tests.rules.support import rules, verdict
from turngate.rules.prefix import matches_prefix, propose_prefix
from turngate.rules.usages import USAGES

# `@` stands for the command.
LAUNCHES = """
ssh host @
ssh -p 22 -i key -oBatchMode=yes me@host -t 'cd app && @'
ssh -- host @
ssh host <<< '@'
ssh host bash -s <<< '@'
ssh -o 'ProxyCommand=@' host ls
sshpass -p x ssh jump ssh host @
rsync -av a b -e '@'
parallel @ ::: a b
parallel -j 4 --halt now,fail=1 'cd {} && @' ::: a b
parallel -q sh -c 'ls; @' ::: a
parallel ::: ls '@'
echo '@' | parallel
npx -c '@'
npx --yes -p a --call='@'
npm --prefix app exec -- @
npm x -c '@'
pnpm -r --filter a exec @
pnpm dlx @
yarn @
yarn workspace a exec @
bunx @
git submodule foreach @
git -C app submodule --quiet foreach --recursive 'ls; @'
git rebase -x '@' main
git rebase main -ix'@'
git rebase --exec=ls --exe '@' main
git bisect run @
git bisect run sh -c '@'
git filter-branch -f --tree-filter '@' HEAD
git -c 'alias.x=!ls; @' x
git -c core.pager='@' log
uv run @
uv --directory app run --frozen --with a -- @
uv tool run --from a @
poetry -C app run @
pipx run --spec a @
micromamba run -n base @
python3 -m @
.venv/bin/python3.12 -W ignore -um @
bundle exec '@'
mise exec node@20 -- @
nix develop .#a -c @
nix-shell -p a --run '@'
direnv exec . @
op run --env-file a -- @
dotenv -e .env -- @
cross-env A=1 @
docker exec -it -u me --detach box @
docker --context a container exec box sh -c '@'
docker run --rm -v a:b -e A=1 --name x image @
docker run --entrypoint sh image -c '@'
docker compose -f a.yml exec -T web @
podman exec -i box bash <<< '@'
kubectl -n prod exec pod -c main -- @
tmux new-session -d -s a '@'
tmux new -d \\; send-keys -t a '@' Enter
screen -dmS a @
hyperfine -w 3 ls '@'
concurrently -n a,b ls '@'
ls | entr -s '@'
watchexec -e py -- @
fd -e py -x @
gdb -q --args @
perf stat -e cycles @
xvfb-run -a @
watch -x @
flock -w 5 lock @
script -qec '@' /dev/null
script -q /dev/null @
flock -- lock -c '@'
su root -- -c '@'
su -l -- root -ec '@'
su -- - root -c '@'
runuser root -s /bin/sh -c '@'
runuser -l root -- -c '@'
runuser -u root -- @
su - me <<< '@'
sudo -i <<< '@'
echo '@' | at now
turngate sandbox -s read-only -- @
""".strip().splitlines()


def launching(form, command):
    return form.replace("me@", "me\0").replace("node@", "node\0").replace("@", command).replace("\0", "@")


@pytest.mark.parametrize("form", LAUNCHES)
def test_a_strict_rule_reaches_the_command(form):
    for decision in ("forbidden", "prompt"):
        found = verdict(launching(form, "twine upload"), rules(allow=form.split()[0], **{decision: "twine upload"}))
        assert (found.decision, found.source) == (decision, f"{decision}.rules:1")
        assert "could match" not in found.reason
    assert verdict(launching(form, "twine check"), rules(forbidden="twine upload")).decision is None


@pytest.mark.parametrize("form", LAUNCHES)
def test_a_launcher_gains_nothing_from_its_command(form):
    script = launching(form, "cat notes")
    found = verdict(script, rules(allow="cat"))
    assert (found.decision, found.read_only) == (None, False)
    assert not matches_prefix(script, ("cat",), {})


@pytest.mark.parametrize(
    "command",
    [
        "npx twine@latest upload",
        "uvx twine==5.1 upload",
        "npx @a/twine@1 upload",
        "docker run --entrypoint twine a upload",
    ],
)
def test_other_ways_to_name_the_program(command):
    assert verdict(command, rules(forbidden="twine upload")).decision == "forbidden"


@pytest.mark.parametrize(
    "command",
    [
        "docker run --new-option a --another b image git push",
        "docker --new-option a exec box git push",
        "uv run --new-option a bash -c 'git push'",
        "strace --trace file git push",
        "ssh $OPTIONS host git push",
        "ssh $OPTIONS host <<< 'git push'",
        "docker $OPTIONS exec $MORE box git push",
        "parallel git ::: push",
        'ssh host git "$verb"',
    ],
)
def test_what_may_be_the_command_is_asked_about(command):
    found = verdict(command, rules(forbidden="git push"))
    assert found.decision == "prompt"
    assert "could match the forbidden rule for `git push`" in found.reason


@pytest.mark.parametrize(
    "command",
    [
        *["ssh rm ls", "ssh host echo rm", "docker run --rm image git rm a", "docker rm box", "pnpm rm a", "npm rm a"],
        *["git rebase rm", "git bisect start rm", "python3 a.py -m rm", "uv run --frozen git rm a", "kubectl exec rm"],
        *["parallel echo ::: rm", "xargs --null git rm", "git commit -m 'a=!rm'", "ssh host cat <<< rm"],
        *["su rm", "su root -- a.sh rm", "runuser -u root grep -c rm", "flock lock grep -c rm", "script rm"],
    ],
)
def test_an_argument_is_not_a_command(command):
    assert verdict(command, rules(forbidden="rm")).decision is None


def test_a_launchers_own_allow_still_holds():
    allowed = rules(allow="ssh host, docker exec, uv run", forbidden="git push")
    for command in ("ssh host make", "docker exec box make", "uv run --new-option pytest 'a (b'"):
        found = verdict(command, allowed)
        assert (found.decision, found.plain) == ("allow", True)
    assert verdict('echo "$x"; ssh "$host" ls', rules(allow="echo, ssh")).decision == "allow"
    assert verdict('uv run --new-option pytest "$x"', allowed).decision == "allow"


def test_a_transparent_wrapper_takes_no_option_after_its_operand():
    assert verdict("timeout 5 -v pytest", rules(allow="pytest")).decision is None


@pytest.mark.parametrize("launcher", ["docker exec", "git submodule foreach", "pipx run", "valgrind"])
def test_a_bare_launcher_is_too_broad_to_save(launcher):
    assert propose_prefix(f"{launcher} a b", launcher.split()) == (*launcher.split(), "a", "b")


def test_every_subcommand_can_be_reached():
    assert [name for name in USAGES if " " in name and name.rpartition(" ")[0] not in USAGES] == []


@pytest.mark.parametrize(
    "command",
    [
        *['echo "rm is next" && ssh -T git@host 2>&1 | head', "sudo -v; echo rm is next", "bash --version; echo rm"],
        *["source $VENV/activate; echo rm", "bash -c 'ssh -V; echo rm'", "xcrun --find rm", "python -c pass -m rm"],
    ],
)
def test_what_is_only_printed_or_looked_up_is_not_a_command(command):
    assert verdict(command, rules(forbidden="rm")).decision is None


@pytest.mark.parametrize(
    "command",
    [
        *["echo rm | cat | ssh host", "sh -c 'echo rm; ls' | sh", "echo rm | X=1 sh", "echo rm > $f; sh $f"],
        *["(echo rm; ls) | sh", "echo $(echo rm) | sh", "sh <(echo rm)", "echo echo rm | sh | sh; echo sh"],
    ],
)
def test_text_that_can_reach_a_shell_is_a_command(command):
    assert verdict(command, rules(forbidden="rm")).decision == "forbidden"
