"""The quick reader of usual scripts, held against bash and against the grammar."""

import random
from collections import Counter

import pytest

from tests.rules.bash_oracle import Bash, mutate, unseen
from tests.rules.support import rules, verdict
from turngate.rules.chains import read_chain
from turngate.rules.syntax import Budget
from turngate.rules.tree import read_syntax
from turngate.rules.words import COMPUTED

PROGRAMS = ["aa", "bb", "'cc'", 'b"b"', "K=1 aa", "K=$(cc) bb", ">o aa", "time aa", "export"]
ARGUMENTS = [
    *["x", "-n", "k=v", "2", "é", "in", "~", "*", "''", "'a; bb'", '"a | bb"', '"\\" bb"', "'a\nb'", "$V", '"${V}x"'],
    *["$(bb x)", '"a $(cc) $(bb)"', "'$(aa)'", ">o", "> o", ">>o", "2>&1", "12>o", "<i", "<$V", ">/dev/null"],
    "\"$(cat <<'EOF'\nSay why; $(aa) (it's) `bb`\n\n EOF\nEOF\n)\"",
]
JOINTS = [" && ", "||", " | ", "|", "; ", "\n", " &&\n", "\n\n"]


def chain(chance):
    commands = [
        " ".join([chance.choice(PROGRAMS), *chance.choices(ARGUMENTS, k=chance.randrange(4))])
        for _ in range(chance.randint(1, 4))
    ]
    return commands[0] + "".join(chance.choice(JOINTS) + command for command in commands[1:])


def known_start(word):
    return word.partition(COMPUTED)[:2]


def summary(syntax):
    parts = [syntax, *(read_syntax(text, Budget()) for text in syntax.nested)]
    commands = [it._replace(words=tuple(map(known_start, it.words))) for part in parts for it in part.commands]
    texts = [known_start(it) for part in parts for it in (*part.variables, *part.inputs)]
    return Counter([*commands, *texts]), syntax.plain


def test_it_reads_as_the_grammar_does():
    chance, compared = random.Random(1), 0
    for _ in range(2000):
        script = mutate(chance, chain(chance)) if chance.random() < 0.5 else chain(chance)
        if (quick := read_chain(script)) and (full := read_syntax(script, Budget())).understood:
            compared += 1
            assert summary(quick) == summary(full), script
    assert compared > 500


def test_it_sees_what_bash_runs(workspace):
    bash, chance, checked = Bash(workspace), random.Random(2), 0
    while checked < 300:
        if read_chain(script := mutate(chance, chain(chance))):
            checked += 1
            missed, understood = unseen(script, bash.runs(script))
            assert not (understood and missed), script


@pytest.mark.parametrize(
    "script",
    [
        *["a &&", "| a", "a ;; b", "a & b", "a # b", "a <<E", "a >&-", "a >1>b", "if a; then b; fi", "a \\\nb"],
        *["a `b`", "a $((1))", 'a "$(b; c)"', "a '$(b)'", "a {b,c}", "a 'b", "a[0]=1", "time ! a", "a\rb", "<a\nb"],
    ],
)
def test_anything_else_is_left_to_the_grammar(script):
    assert read_chain(script) is None


@pytest.mark.parametrize("redirect", [">/dev/null", "</dev/null", "<<<a", ">&2"])
@pytest.mark.parametrize("script", ["{}99999999999{}", "({}99999999999{})", "sh -c '{}10{}'"])
def test_a_number_that_is_no_descriptor_is_an_argument(script, redirect):
    assert not verdict(script.format("uniq a ", redirect)).read_only
    assert (
        verdict(script.format("timeout ", f"{redirect} git push"), rules(forbidden="git push")).decision == "forbidden"
    )


def test_a_redirect_is_read_as_its_own_shell_reads_it():
    assert verdict("uniq a 10>/dev/null").read_only
    assert verdict("sh -c 'uniq a 2>/dev/null'").read_only
    assert verdict("sh -c 'ls &>/dev/null git push'", rules(forbidden="git push")).decision == "forbidden"
