"""Every case of the corpus: the label is true, the denial is right, and the grant works and opens nothing else."""

import functools

import pytest

from tests.denials.cases import BLOCKED, CORPORA, WORKS, read_cases
from tests.denials.trial import is_proved, trials

# The third set's failures start compilers and show nothing new, so only the benchmark runs them.
KINDS = {"third": BLOCKED}
CASES = [case for corpus in CORPORA for case in read_cases(corpus) if KINDS.get(corpus) in (None, case.kind)]
trials_of = functools.cache(trials)
pytestmark = pytest.mark.timeout(600)  # The first test runs a whole corpus.


def each(cases):
    return pytest.mark.parametrize("case", list(cases), ids=lambda case: case.id)


def proved_trial(case):
    corpus = case.id.partition(":")[0]
    trial = trials_of(corpus, kind=KINDS.get(corpus))[case.id]
    if "skipped" in trial:
        pytest.skip(trial["skipped"])
    assert is_proved(case, trial), (case.script, trial)
    return trial


def test_the_corpus_is_large_and_even():
    cases = [case for corpus in CORPORA for case in read_cases(corpus)]
    blocked = sum(case.is_blocked for case in cases)
    failing = sum(not case.is_blocked and case.kind != WORKS for case in cases)
    assert min(blocked, failing) >= 0.4 * len(cases) >= 75


@each(case for case in CASES if case.is_blocked)
def test_a_block_is_named(case):
    confined = proved_trial(case)["confined"]
    assert confined["named"], (case.script, confined)
    assert confined["status"] == ("denied" if confined["exit_code"] else "completed")


@each(case for case in CASES if not case.is_blocked)
def test_nothing_else_is_blamed_on_the_sandbox(case):
    confined = proved_trial(case)["confined"]
    assert (confined["status"], confined["denials"]) == ("completed", []), case.script


@each(case for case in CASES if case.kind == BLOCKED)
def test_accepting_opens_what_is_needed_and_nothing_else(case):
    accepted = proved_trial(case)["accepted"]
    assert accepted["succeeded"] == ("-" not in case.grant), (case.script, accepted)
    assert (accepted["too_wide"], accepted["leaks"]) == ([], []), case.script
    # The probe does reach a file once that is granted, so its silence about the rest means something.
    assert set(accepted["probed_grants"]) <= set(accepted["reached"]), case.script
