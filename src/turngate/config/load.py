"""Reads the layers of configuration."""

from collections.abc import Sequence

from turngate.config.settings import Settings


def load_settings(cwd: str, *, config: str | None = None, rules: Sequence[str] = (), hooks: str | None = None) -> Settings:
    return Settings()
