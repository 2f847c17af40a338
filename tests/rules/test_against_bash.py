import random
import shlex

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rules.bash_oracle import NOISE, Bash, generate, mutate, unseen
from tests.rules.support import rules, verdict
from turngate.rules.prefix import matches_prefix, propose_prefix
from turngate.rules.script import Script
from turngate.rules.wrappers import LAUNCHERS


def test_every_command_that_bash_runs_was_seen(workspace):
    bash, chance, commands = Bash(workspace), random.Random(1), 0
    for _ in range(500):
        script = generate(chance, depth=1)
        ran = bash.runs(script)
        commands += len(ran)
        assert unseen(script, ran)[0] == [], script
    assert commands > 500


def test_a_damaged_script_is_read_exactly_or_not_understood(workspace):
    bash, chance, understood_count = Bash(workspace), random.Random(2), 0
    for _ in range(500):
        script = mutate(chance, generate(chance, depth=1))
        missed, understood = unseen(script, bash.runs(script))
        understood_count += understood
        assert not (understood and missed), script
    assert understood_count > 50


FRAGMENTS = st.sampled_from([*NOISE, *sorted(LAUNCHERS), " ", " ", " -c ", " -S ", "rm -f", "\0", "\ud800", "export "])


@settings(max_examples=400)
@given(st.lists(FRAGMENTS | st.text(max_size=3), max_size=25))
def test_any_text_gets_a_verdict(fragments):
    for command in ("".join(fragments), [fragment.strip() for fragment in fragments]):
        found = verdict(command, rules(allow="aa", forbidden="bb"))
        assert not (found.decision == "forbidden" and found.read_only)
        prefix = propose_prefix(command, None)
        assert prefix is None or matches_prefix(command, prefix, {})


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8), max_size=4))
def test_quoted_words_come_back_as_they_were(arguments):
    assert Script(shlex.join(["aa", *arguments])).commands[0].words == ("aa", *arguments)


def test_a_wide_character_after_a_brace_does_not_crash_the_parser():
    for opening in ("{", "{1", "{1..", "{1..2"):
        for character in ("é", "\uffff", "\U0010ffff"):
            script = Script(f"aa {opening}{character}; bb")
            assert script.commands[-1].words == ("bb",)
