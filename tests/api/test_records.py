"""What a caller and a model can rely on in a result."""

import json

import pytest


@pytest.mark.parametrize("number", ["1e999", "-1e999", "NaN"])
def test_the_record_is_strict_json_whatever_number_a_model_sent(session, number):
    result = session.call("shell", json.loads(f'{{"command": "true", "timeout_ms": {number}}}'))
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["input"]["timeout_ms"] == str(float(number))


def test_the_record_keeps_its_input_when_the_caller_reuses_it(session):
    argv, env = ["echo", "one"], {"STEP": "1"}
    result = session.shell(argv, env=env)
    argv[1], env["STEP"] = "two", "2"
    assert result.input == {"command": ["echo", "one"], "env": {"STEP": "1"}}


def test_the_advised_permissions_are_enough_for_a_new_call(session, outside):
    first, second = outside / "first", outside / "second"
    first.mkdir()
    second.mkdir()
    script = f"mktemp -p {first} && mktemp -p {second}"
    answers = iter(["accept", "decline"])
    result = session.shell(script, additional_permissions={"write": [str(first)]}, approver=lambda _: next(answers))
    advised, _ = json.JSONDecoder().raw_decode(result.model_output.rpartition("additional_permissions ")[2])
    assert str(first) in advised["write"]
    again = session.shell(script, additional_permissions=advised, approver=lambda _: "accept")
    assert (again.exit_code, len(again.attempts)) == (0, 1)
