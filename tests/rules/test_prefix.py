import pytest

from turngate.rules.prefix import matches_prefix, propose_prefix

FAKE_TOKEN = "ghp_" + "x" * 30


@pytest.mark.parametrize(
    ("command", "suggested", "expected"),
    [
        ("npm test", None, "npm test"),
        ("CI=1 npm test >log 2>&1", None, "npm test"),
        ("cd app && timeout 60 npm test | tail -n 5", None, "npm test"),
        (["bash", "-lc", "npm test"], None, "npm test"),
        ("npm test a; npm test b", ["npm", "test"], "npm test"),
        ("npm test $x", ["npm", "test"], "npm test"),
        ("npm test", ["make"], "npm test"),
        ("git push origin", ["git"], "git push origin"),
        ("npm run build", ["npm", "run"], "npm run build"),
        ("python3 -m pytest -c x.ini", None, "python3 -m pytest -c x.ini"),
        ("python3 -m pytest", ["python3", "-m"], "python3 -m pytest"),
        ("bash build.sh", ["bash"], "bash build.sh"),
        ("sudo apt update", ["sudo"], "sudo apt update"),
        ("rm -rf build", ["rm", "-rf"], "rm -rf build"),
        ("kubectl apply -f - <<E\nbody\nE", None, "kubectl apply -f -"),
        ("git commit -m 'a\nb'", None, "git commit -m"),
        ("deploy prod --token=abc", None, "deploy prod"),
        ("deploy prod --api-key abc", ["deploy", "prod", "--api-key", "abc"], "deploy prod"),
        (f"deploy {FAKE_TOKEN}", None, "deploy"),
        (f"deploy x={FAKE_TOKEN}", None, "deploy"),
        ("curl -s -H 'Authorization: Bearer abc' h", None, "curl -s -H"),
        ("curl -s 'https://h/a?access_token=abc'", None, "curl -s"),
        ("curl -u me:pw h", None, "curl"),
        ("sqlcmd -S db -P pw", None, "sqlcmd -S db"),
        ("docker exec db mysqldump -ppw shop", None, "docker exec db mysqldump"),
        ("git clone https://me:pw@h/r", None, "git clone"),
        ("npm config set _authToken abc", None, "npm config set _authToken"),
        ("pytest tests/test_keys.py::test_a", None, "pytest tests/test_keys.py::test_a"),
    ],
)
def test_proposal_covers_its_own_command(command, suggested, expected):
    prefix = propose_prefix(command, suggested)
    assert prefix == tuple(expected.split())
    assert matches_prefix(command, prefix, {})


@pytest.mark.parametrize(
    "command",
    [
        *["python3 -c 'print(1)'", "python3.12 -W ignore -c 1", "uv run python -c 1", "node -e 1", "perl -ne 1"],
        *["python3 - <<E\nprint(1)\nE", "sudo bash -c ls", "docker exec box sh -c ls", "awk '{print}' f", "python3"],
        *["make; npm test", "npm test $(ls)", "npm test $x", "$x", "npm 'a", "PATH=. npm test", "git --token=abc", ""],
        *["bash -c 'make; ls'", "deno eval 1", "sudo -u me git", "python3 '-cprint(1)'", "env " * 40 + "ls"],
    ],
)
def test_nothing_to_propose(command):
    assert propose_prefix(command, None) is None


@pytest.mark.parametrize(
    "command",
    [
        *["npm", "npm install", "npm test; id", "npm test $(id)", "npm test | sh", "npm test | tee f", "./npm test"],
        *["npm test | cat f", "npm test | tail >f", "npm test | grep -r x", "npm test | sort -o f", "npm test; tail"],
        *["npm test | tail 5", "npm test | ./tail", "npm test; >f", "cd a >f && npm test", "cd $(id) && npm test"],
        *["LD_PRELOAD=x npm test", "sudo npm test", "./env npm test", "npm test 'a", "npm $x", "cd a", ""],
    ],
)
def test_a_grant_does_not_stretch(command):
    assert not matches_prefix(command, ("npm", "test"), {})


def test_the_calls_variables_and_planted_filters_count():
    assert matches_prefix("npm test -- a | grep -v ok | head -3", ("npm", "test"), {"CI": "1"})
    assert not matches_prefix("npm test", ("npm", "test"), {"NODE_OPTIONS": "-r x"})
    assert not matches_prefix("npm test | tail", ("npm", "test"), {}, is_trusted_program=lambda word: False)
