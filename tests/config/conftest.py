import pytest

from tests.config.files import write
from turngate.config import load


@pytest.fixture(autouse=True)
def system(base, monkeypatch):
    monkeypatch.setattr(load, "SYSTEM_FOLDER", str(base / "etc"))
    return base / "etc"


@pytest.fixture
def user(home):
    return home / ".config/turngate"


@pytest.fixture
def settings_of(workspace, outside):
    """The settings that a `--config` file with this text gives."""
    return lambda text: load.load_settings(str(workspace), config=write(outside / "config.toml", text))
