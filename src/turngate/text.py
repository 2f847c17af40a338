"""Showing a model's or a user's text without letting it act as anything but text."""


def printable(text: str) -> str:
    """Spell out every character that could move a cursor, break a line or reorder what follows."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
