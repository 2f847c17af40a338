import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turngate.gate.audit.redact import MOST_CHARACTERS, Redactor


@pytest.mark.parametrize(
    "text",
    [
        "API_KEY=FAKE make",
        "export DB_PASSWORD='two FAKE words'",
        'TOKEN="a \\" FAKE" make',
        "deploy --token FAKE",
        "cd 'a b' && apply_patch <<EOF\n*** Begin Patch\n+FAKE\n*** End Patch\nEOF",
        "cat > .env <<EOF\nDSN FAKE\nEOF",
        '# set up\nmkdir -p "$D" && cat <<\'EOF\' > "$D/a b"\n$(FAKE)\nEOF\nmake',
        "python <<E\nprint('#')\nE\ntee -a notes <<-E\nFAKE\nE",
        "deploy --api-key=FAKE",
        "curl -H 'Authorization: Basic FAKE' x",
        "curl -H 'X-Api-Key: FAKE' x",
        "curl -u me:FAKE x",
        "curl 'http://a.test/?access_token=FAKE&b=1'",
        """curl -d '{"password": "FAKE"}'""",
        "git clone https://me:FAKE@a.test/r",
        "aws configure set aws_secret_access_key FAKE",
        "echo ghp_FAKE0123456789abcdef",
        "echo '-----BEGIN RSA PRIVATE KEY-----\nFAKE\n-----END RSA PRIVATE KEY-----'",
    ],
)
def test_secrets_go(text):
    assert "FAKE" not in Redactor([]).value(text)


@pytest.mark.parametrize(
    "text",
    ["git commit -m 'fix the token parser'", "CC=gcc make -j4", "docker run -u 1000:1000 x", "pytest test_key.py::a"],
)
def test_ordinary_commands_stay(text):
    assert Redactor([]).value(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "KEY=$(touch evidence) make",
        'TOKEN="`touch evidence`"',
        "echo bearer x; touch evidence",
        "echo '*** Begin Patch'; touch evidence",
        "echo '<<E\n*** Begin Patch'; touch evidence",
        "cat <<E\n*** Begin Patch\n$(touch evidence)\nE",
        "apply_patch <<'E'\n*** Begin Patch\nE\ntouch evidence",
        "bash <<E\ntouch evidence\nE",
        "cat <<E | sh\ntouch evidence\nE",
        "cat a | sh <<E\ntouch evidence\nE",
        "sh <<E; cat a\ntouch evidence\nE",
        "sh <(\ncat <<E\ntouch evidence\nE\n)",
        "(\ncat <<E\ntouch evidence\nE\n) | sh",
        "eval $(true; cat <<E\ntouch evidence\nE\n)",
        "((\ncat <<E\n))\ntouch evidence\nE",
        "cat <<E\nE\ntouch evidence\nE",
        "cat <<E.x\nE.x\ntouch evidence\nE",
        "cat <<E\n\\\nE\ntouch evidence\nE",
        "cat <<EF\nE\\\nF\ntouch evidence\nEF",
        "cat a #<<E\ntouch evidence\nE",
        "# -----BEGIN PRIVATE KEY-----\n\n:; touch evidence",
    ],
)
def test_a_command_cannot_pass_for_a_secret(text):
    assert "touch evidence" in Redactor([]).value(text)


@pytest.mark.parametrize(
    "piece", ["a", "key=", "://a:", "-u ", "sk-", "*** Begin Patch", "token='", "token=$(", "cat <<E\nE\n", ";cat <<"]
)
def test_a_huge_input_is_cut(piece):
    assert len(Redactor([]).value(f"@ : {piece * 1_000_000}")) < MOST_CHARACTERS + 100


@given(st.recursive(st.text() | st.floats() | st.binary(), lambda it: st.lists(it) | st.dictionaries(st.text(), it)))
def test_any_input_becomes_json_without_the_known_secret(value):
    assert "fake-secret" not in json.dumps(Redactor(["fake-secret"]).value(["fake-secret", value]), allow_nan=False)
