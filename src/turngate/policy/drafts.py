"""The random names under which programs write a file's new content, before they rename it over the file.

The helper interpreter loads this, so it imports nothing.
"""

# The stem and the number of random characters of the names that ln, sed, perl, Python, mktemp, Rust and GLib make up.
_PLAIN_FORMS = (("Cu", 6), ("sed", 6), ("XX", 6), ("tmp", 8), ("tmp.", 10), (".tmp", 6), (".goutputstream-", 6))
# Those of zip and binutils, which many an ordinary word has too.
_WORDY_FORMS = (("zi", 6), ("st", 6))
_RANDOM_CHARACTERS = 6


def fits_any_file(name: str) -> bool:
    """Whether it has the form of a draft that does not say which file it is for."""
    return _has_form(name, _PLAIN_FORMS + _WORDY_FORMS)


def namesakes(name: str) -> list[str]:
    """The files that it may be for, as `NAME.XXXXXX`, rsync's `.NAME.XXXXXX` or patch's `NAME.oXXXXXX`."""
    stem, _, ending = name.rpartition(".")
    if not (ending.isalnum() and _RANDOM_CHARACTERS in (len(ending), len(ending.removeprefix("o")))):
        return []
    return [file for file in dict.fromkeys((stem, stem.removeprefix("."))) if file.strip(".")]


def is_made_up(name: str) -> bool:
    """Whether it can be taken for a draft on sight, which `strategy` and `app.sha256` cannot."""
    letters = name[-_RANDOM_CHARACTERS:].rstrip("0123456789")
    is_word = not letters or (letters.isalpha() and (letters.islower() or letters.isupper()))
    return _has_form(name, _PLAIN_FORMS) or (not is_word and (fits_any_file(name) or bool(namesakes(name))))


def are_alike(draft: str, name: str) -> bool:
    """Whether a grant of this draft also covers `name`, since the next run makes up another."""
    if not is_made_up(draft):
        return False
    return fits_any_file(name) if fits_any_file(draft) else namesakes(name) == namesakes(draft)


def _has_form(name: str, forms: tuple[tuple[str, int], ...]) -> bool:
    return any(
        name.startswith(stem) and len(name) == len(stem) + length and name[len(stem) :].replace("_", "0").isalnum()
        for stem, length in forms
    )
