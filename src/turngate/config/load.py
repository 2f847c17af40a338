"""Finds the layers of configuration. With none present, that is all the work there is."""

import os
from collections.abc import Sequence

from turngate.config.places import config_folder
from turngate.config.settings import Settings
from turngate.errors import ConfigError

SYSTEM_FOLDER = "/etc/turngate"
"""No variable can move this, or the user whom it bounds could set that variable."""
PROJECT_FOLDER = ".turngate"


def load_settings(
    cwd: str,
    *,
    config: str | None = None,
    rules: Sequence[str] = (),
    hooks: str | None = None,
    overrides: Sequence[str] = (),
) -> Settings:
    """Add up the system's files, the user's, those of trusted projects around `cwd`, and the given ones."""
    cwd = os.path.realpath(cwd)
    own, projects = own_folders(), project_roots(cwd)
    if not (own or projects or rules or overrides) and config is None and hooks is None:
        return Settings()
    from turngate.config.assemble import assemble
    from turngate.config.layers import folder_layer, given_layer
    from turngate.config.overrides import override_layer

    try:
        layers = [folder_layer(kind, folder) for kind, folder in own]
        return assemble(cwd, layers, projects, given_layer(config, rules, hooks), *map(override_layer, overrides))
    except UnicodeEncodeError as error:
        raise ConfigError(f"the configured path {error.object!a} needs a UTF-8 locale") from None


def own_folders() -> list[tuple[str, str]]:
    """The kind and folder of the system's layer and the user's, where they exist."""
    folders = (("system", SYSTEM_FOLDER), ("user", config_folder()))
    return [(kind, folder) for kind, folder in folders if os.path.lexists(folder)]


def project_roots(cwd: str) -> list[str]:
    """Every folder at or above `cwd` that has project files, outermost first.

    All of them count. A command can create `sub/.turngate` or `sub/.git`, and must not hide the real one that way.
    """
    roots: list[str] = []
    while True:
        if os.path.isdir(os.path.join(cwd, PROJECT_FOLDER)):
            roots.insert(0, cwd)
        if (above := os.path.dirname(cwd)) == cwd:
            return roots
        cwd = above
