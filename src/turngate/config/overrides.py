"""Settings given one at a time, as `KEY=VALUE`."""

import re

from turngate.config.document import parse_toml
from turngate.config.layers import Layer, Source
from turngate.errors import ConfigError

_PART = r"""(?:[\w-]+|"[^"\n]*"|'[^'\n]*')"""
_OVERRIDE = re.compile(rf"\s*({_PART}(?:\.{_PART})*)[ \t]*=(.*)", re.S | re.A)


def is_override(text: str) -> bool:
    """Whether the value of `--config` is a setting, rather than a file."""
    return _OVERRIDE.match(text) is not None


def override_layer(item: str) -> Layer:
    """VALUE is TOML or, since a shell takes the quotes off, one line of plain text."""
    if not (match := _OVERRIDE.fullmatch(item)):
        raise ConfigError(f"a setting is written KEY=VALUE, not {item[:80]!r}")
    key, value = match[1], match[2].strip()
    source = Source(f"--config {key}", f"{key} = {value}")
    if not value.startswith(("[", "{", '"', "'")) and not _is_one_value(source):
        escaped = re.sub(r'["\\\0-\x1f\x7f]', lambda found: f"\\u{ord(found[0]):04x}", value)
        source = source._replace(text=f'{key} = "{escaped}"')
    return Layer("given", None, source, None, ())


def _is_one_value(source: Source) -> bool:
    try:
        return "\n" not in source.text and "#" not in source.text and bool(parse_toml(source))
    except ConfigError:
        return False
