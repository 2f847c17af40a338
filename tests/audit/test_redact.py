import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turngate.gate.audit.redact import MOST_CHARACTERS, Redactor, secret_values

COMMANDS = r"""
mysql -uroot -pFAKE db
mysqldump -u root -p'FAKE x' db
sudo mariadb -pFAKE
sshpass -p FAKE ssh h
sshpass -pFAKE ssh h
docker login -u me -p FAKE reg
redis-cli -h x -a FAKE ping
mongosh -u me -p FAKE
az login -u me -p FAKE
sqlcmd -U sa -P FAKE
ldapsearch -x -w FAKE
zip -P FAKE a.zip b
7z a -pFAKE a.7z
openssl enc -pass pass:FAKE
openssl pkcs12 -passin pass:FAKE
openssl enc -aes256 -k FAKE
keytool -storepass FAKE
tool -password FAKE
tool -token FAKE
ssh-keygen -N FAKE -f k
htpasswd -b f me FAKE
smbclient -U me%FAKE //h/s
curl -su me:FAKE x
curl -u 'me:a FAKE' x
curl -u FAKE: x
curl -u me:1234FAKE x
curl -U me:FAKE x
curl -b 'sid=FAKE' x
curl --oauth2-bearer FAKE x
http -a me:FAKE x
curl -H "Authorization: token FAKE" x
curl -H "PRIVATE-TOKEN: FAKE" x
curl -H "X-Api-Key:   FAKE" x
curl -d "{\"password\":\"a FAKE\"}" x
curl -d '{"password" :  "FAKE"}' x
curl -d '{"user":"a","pwd":"FAKE"}' x
curl -d '{"tokens": ["a", "FAKE"]}' x
curl -d 'user[password]=FAKE' x
curl 'https://h/?sig=FAKE&a=1'
curl 'https://h/?X-Amz-Signature=FAKE'
curl https://hooks.slack.com/services/T0/B0/FAKE
curl https://api.telegram.org/bot123:FAKE/x
psql postgres://me:a/FAKE@h/db
git clone https://FAKE0123456789abcdef@h/r
gh secret set X --body FAKE
gh secret set X -b FAKE
vault login FAKE
psql -c "ALTER USER me WITH PASSWORD 'FAKE'"
mysql -e "CREATE USER a IDENTIFIED BY 'FAKE'"
export TOKEN=FAKE
set -x GH_TOKEN FAKE
setenv PASSWORD FAKE
: ${TOKEN:-FAKE}
: ${TOKEN:=FAKE}
npm config set //r/:_authToken FAKE
git config github.token FAKE
tool config set password FAKE
tool --password -FAKE
tool --password    FAKE
tool "--password" "FAKE"
tool --pw FAKE
tool --dbpass=FAKE
java -Ddb.pass=FAKE
echo 'Server=a;Uid=b;Pwd=FAKE;'
echo '<password>FAKE</password>'
echo 'machine h login me password FAKE' > ~/.netrc
kubectl create secret generic a --from-literal=x=FAKE
TOKEN+=FAKE
echo sk_test_FAKE0123456789abcdef ya29.FAKE0123456789abcdef
docker run -e 'DB_PASSWORD=a;FAKE&b' image
tool '--password=a FAKE'
twine upload -u __token__ -p FAKE dist/a
lftp -u me,FAKE h
redis-cli AUTH FAKE
sqlplus me/FAKE@db
docker exec db /usr/bin/mysql -pFAKE
""".strip().splitlines()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_secret_goes_however_its_command_is_written(command):
    argv = shlex.split(command)
    spellings = [command, argv, ["bash", "-c", command], f"cd a && {command}; ls", f"`{shlex.join(argv)}` is forbidden"]
    for spelling in spellings:
        kept = str(Redactor([]).value(spelling))
        assert ("FAKE" in kept, argv[0].partition("=")[0] in kept) == (False, True), kept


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
        "requests.get(url, auth=('me', 'FAKE'))",
        "echo FAKE | sudo -kS bash -c ls",
        "echo FAKE | sudo -S ls",
        "echo FAKE | docker login --password-stdin",
        "printf '%s' FAKE | gh auth login --with-token",
        "sudo -S ls <<< FAKE",
        "echo me:FAKE | chpasswd",
        'export TOKEN="FAKE$(date)"',
        'PASSWORD   = "FAKE"',
        'password := "FAKE"',
        'os.environ["API_KEY"] = "FAKE"',
        'password: str = "FAKE"',
        "the password is FAKE",
        "echo -n me:FAKE | base64",
        "tool --password \\\n  FAKE",
        "git apply <<'E'\n+FAKE\nE",
        "cat <<'E' | sudo tee /etc/a\nFAKE\nE",
        "sudo tee a <<E\nFAKE\nE",
        "ssh h \"mysql -p'FAKE' db\"",
        "# don't ask\nmysql -p'FAKE' db",
        'subprocess.run(["mysql", "-u", "me", "-pFAKE"])',
        "- name: DB_PASSWORD\n  value: FAKE",
        "TOKEN=x-FAKE-1; curl -H 'X: x-FAKE-1' h",
        f"pip install -i https://aws:{'FAKE' * 500}@a.test/simple a",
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
    [
        "git commit -m 'fix the token parser'",
        "CC=gcc make -j4",
        "docker run -u 1000:1000 x",
        "pytest test_key.py::a",
        "mysql -p shop",
        "mkdir -p a/b",
        "docker run --name mongo -p 27017:27017 mongo",
        "git add token.py a.py",
        "docker login --password-stdin a.test",
        'TOKEN="$GH_TOKEN" make',
        "curl http://keycloak:8080/a@b",
        "echo aGk= | base64 -d",
        "git push -u origin main:main",
        "git commit -m 'say that the password is wrong'",
    ],
)
def test_ordinary_commands_stay(text):
    assert Redactor([]).value(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "KEY=$(touch evidence) make",
        'TOKEN="`touch evidence`"',
        "echo bearer x; touch evidence",
        'curl -H "X-Api-Key: a" h; touch evidence',
        'grep "token=" a; touch evidence; echo "b"',
        "TOKEN= touch evidence",
        "bash -c 'TOKEN=a touch evidence'",
        'mysql -p"$(touch evidence)"',
        "tool --password $(touch evidence)",
        "echo $(touch evidence) | sudo -S ls",
        "echo touch evidence | sh -s login",
        "echo touch evidence | sudo -S sh",
        "cat <<E | tee a | sh\ntouch evidence\nE",
        "cat <<E | tee >(sh)\ntouch evidence\nE",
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
    "piece",
    [
        "a",
        "key=",
        "://a:",
        "-u ",
        "sk-",
        "*** Begin Patch",
        "token='",
        "token=$(",
        "cat <<E\nE\n",
        ";cat <<",
        "mysql -p'",
        '"a b',
        'key=\\"',
        "key=a`",
        "login a ",
        "password is ",
    ],
)
def test_a_huge_input_is_cut(piece):
    assert len(Redactor([]).value(f"@ : {piece * 1_000_000}")) < MOST_CHARACTERS + 100


@given(st.recursive(st.text() | st.floats() | st.binary(), lambda it: st.lists(it) | st.dictionaries(st.text(), it)))
def test_any_input_becomes_json_without_the_known_secret(value):
    assert "fake-secret" not in json.dumps(Redactor(["fake-secret"]).value(["fake-secret", value]), allow_nan=False)


def test_a_secret_at_the_cut_is_not_left_in_half():
    script = f"TOKEN={'a' * MOST_CHARACTERS} {'b' * 4080} fake-secret"
    assert "fake" not in Redactor(["fake-secret"]).value(script)


def test_a_known_secret_does_not_hide_the_name_that_gives_another_away():
    assert "FAKE" not in Redactor(["password"]).value("tool --password FAKE")


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("postgres://me:Fake-Word@db/app", "tool Fake-Word"),
        ("Fake/Word+1", "curl h/?a=Fake%2FWord%2B1"),
        ("Fake-Word\n", "tool Fake-Word"),
        ("first line\nFake-Word", "tool Fake-Word"),
        ("Bearer Fake-Word", "tool Fake-Word"),
        ("Fake-Word", "fake-word.a.test:443"),
    ],
)
def test_a_variables_secret_goes_in_its_other_spellings(value, written):
    assert "word" not in Redactor(secret_values([("API_TOKEN", value)])).value(written).lower()


def test_a_variable_that_names_a_file_hides_no_path(outside):
    assert secret_values([("SSH_AUTH_SOCK", str(outside))]) == set()
