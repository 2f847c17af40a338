"""The size of JSON from a client, checked before it is parsed: in memory, `{}` takes forty times its two bytes."""

import re
from itertools import islice

MOST_VALUES = 100_000
BYTES_PER_VALUE = 256
TOO_MANY_VALUES = f"the message holds more than {MOST_VALUES:,} values"

# A value is the first in its container, or follows a comma. Strings are matched only to be stepped over.
_UP_TO_THE_NEXT_VALUE = rb'(?s)(?:[^",\[{]++|"(?:[^"\\]++|\\.?)*+"?)*+(?:[,\[{]|\Z)'


def has_too_many_values(json: bytes) -> bool:
    if len(json) <= MOST_VALUES or _most_values_in(json) <= MOST_VALUES:
        return False
    return any(islice(re.finditer(_UP_TO_THE_NEXT_VALUE, json), MOST_VALUES + 2, None))


def size_of(json: bytes) -> int:
    """About what it will take in memory."""
    return len(json) + BYTES_PER_VALUE * min(_most_values_in(json), MOST_VALUES)


def _most_values_in(json: bytes) -> int:
    return sum(map(json.count, b",[{"))
