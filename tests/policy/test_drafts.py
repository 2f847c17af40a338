import pytest

from turngate.policy import drafts


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("rc.Ab12Cd", ["rc"]),
        (".rc.Ab12Cd", [".rc", "rc"]),
        ("notes.txt.oAb12Cd", ["notes.txt"]),
        ("rc.xAb12Cd", []),
        ("rc.d", []),
        (".bashrc", []),
        ("..Ab12Cd", []),
        ("...Ab12Cd", []),
    ],
)
def test_which_file_a_name_may_be_the_draft_of(name, files):
    assert drafts.namesakes(name) == files


@pytest.mark.parametrize("name", ["sedabcdef", "tmpa_b1c2d3", "ziAb12Cd", "st1NNlKW", ".rc.7Vfh6z"])
def test_a_made_up_name(name):
    assert drafts.is_made_up(name)


@pytest.mark.parametrize("name", ["strategy", "stats123", "app.sha256", "rc.backup", "log.270106", "a.README", "tmp"])
def test_an_ordinary_name(name):
    assert not drafts.is_made_up(name)


@pytest.mark.parametrize(
    ("draft", "name", "covered"),
    [
        ("tmpa_b1c2d3", "tmpz9y8x7w6", True),
        (".rc.7Vfh6z", ".rc.abcdef", True),
        (".rc.7Vfh6z", ".other.7Vfh6z", False),
        (".rc.7Vfh6z", ".rc", False),
        ("tmpa_b1c2d3", ".profile", False),
        ("strategy", "standard", False),
        ("rc.backup", "rc.Ab12Cd", False),
    ],
)
def test_what_a_granted_draft_covers(draft, name, covered):
    assert drafts.are_alike(draft, name) == covered
