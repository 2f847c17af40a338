import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from turngate.config.store import read_state, state_path, update_state
from turngate.errors import ConfigError


def count(_=None):
    update_state("counter", 1, lambda state: state.update(count=state.get("count", 0) + 1))


def test_no_concurrent_change_is_lost_and_the_file_is_private():
    assert read_state("counter", 1) == {}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(count, range(24)))
    assert read_state("counter", 1) == {"count": 24}
    assert os.stat(state_path("counter")).st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("text", "message"), [("{oops", "damaged"), ('{"version": 2}', "format version 2")])
def test_a_file_that_is_not_understood_is_kept(text, message):
    count()
    path = Path(state_path("counter"))
    path.write_text(text)
    with pytest.raises(ConfigError, match=message):
        count()
    assert path.read_text() == text
