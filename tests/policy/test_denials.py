import pytest
from hypothesis import given
from hypothesis import strategies as st

from turngate.policy import operations
from turngate.policy.denials import MOST_DENIALS, Refusal, fold, is_harmless
from turngate.policy.paths import is_within

PATHS = st.lists(st.sampled_from("abcdef"), min_size=1, max_size=4).map(lambda names: "/" + "/".join(names))
ENDPOINTS = st.builds("h{}.test:{}".format, st.integers(0, 30), st.integers(1, 30))
REFUSALS = st.one_of(
    st.builds(Refusal, st.sampled_from([operations.CREATE, operations.READ, operations.UNIX_SOCKET]), PATHS),
    st.builds(Refusal, st.just(operations.TCP), ENDPOINTS),
)


def creations(*paths):
    return [Refusal(operations.CREATE, path) for path in paths]


def listed(refusals):
    return [(denial.target, denial.count) for denial in fold(refusals)]


@given(st.lists(REFUSALS, min_size=15, max_size=120))
def test_folding_is_short_and_loses_nothing(refusals):
    denials = fold(refusals)
    assert len(denials) <= MOST_DENIALS
    assert sum(denial.count for denial in denials) == len({fold([it])[0].op + it.target for it in refusals})
    for refusal in refusals:
        op, host = fold([refusal])[0].op, refusal.target.partition(":")[0]
        assert any(
            denial.op == op and (is_within(refusal.target, denial.target) or denial.target in ("*", f"{host}:*"))
            for denial in denials
        )


def test_a_short_list_is_kept_in_order_with_no_repeats():
    assert listed([*creations("/b", "/a"), Refusal(operations.MODIFY, "/b")]) == [("/b", 1), ("/a", 1)]


def test_a_flood_does_not_swallow_what_lies_elsewhere():
    flood = creations(*(f"/srv/site/{number}/index" for number in range(5000)))
    assert listed([*flood, *creations("/home/me/.a", "/home/me/.b")]) == [
        ("/srv/site", 5000),
        ("/home/me/.a", 1),
        ("/home/me/.b", 1),
    ]


def test_the_ports_of_one_host_fold():
    scan = [Refusal(operations.TCP, f"a.test:{port}") for port in range(1, 101)]
    assert listed([*scan, Refusal(operations.TCP, "b.test:80")]) == [("a.test:*", 100), ("b.test:80", 1)]


@pytest.mark.parametrize(
    ("operation", "target", "harmless"),
    [
        (operations.MAKE_FOLDER, "/lib/pkg/__pycache__", True),
        (operations.CREATE, "/lib/pkg/__pycache__/a.cpython-311.pyc.1234", True),
        (operations.MODIFY, "/home/me/.bash_history", True),
        (operations.UNIX_SOCKET, "/run/nscd/socket", True),
        (operations.CREATE, "/lib/pkg/a.pyc", False),
        (operations.REMOVE, "/home/me/.bash_history", False),
        (operations.UNIX_SOCKET, "/run/docker.sock", False),
    ],
)
def test_what_is_harmless(operation, target, harmless):
    assert is_harmless(operation, target) == harmless
