"""Properties over generated files."""

import json
import tomllib

from hypothesis import given
from hypothesis import strategies as st

from turngate.config.assemble import settings_from
from turngate.config.document import NOTHING, parse_json
from turngate.config.hook_scripts import place_hook
from turngate.config.key_lines import key_lines
from turngate.config.layers import Layer, Source
from turngate.config.settings import HookCommand
from turngate.config.spelling import CONFIG_KEYS, REQUIREMENT_KEYS
from turngate.errors import ConfigError

tricky = st.text(alphabet="[]{}=#'\"\\\n .a", max_size=12)
values = st.one_of(
    tricky.map(json.dumps),
    tricky.map(lambda text: "'''" + text.replace("'", "") + "'''''"),
    tricky.map(lambda text: '"""' + json.dumps(text)[1:-1].replace("\\n", "\n" if "\\" not in text else "") + '""""'),
    tricky.map(lambda text: f'[ # ] "\n  {{ k = {json.dumps(text)} }},\n]'),
)


@given(st.lists(st.tuples(st.sampled_from(["", "[t{}]", "[[list]] # {}", "# it's {}"]), tricky, values), max_size=6))
def test_every_key_is_found_on_its_line(statements):
    text, expected = "", {}
    for index, (before, name, value) in enumerate(statements):
        text += before.format(index) + "\n"
        expected[f"key{index}{name}"] = text.count("\n") + 1
        text += f"{json.dumps(f'key{index}{name}')} = {value}\n"
    tomllib.loads(text)
    assert {key[-1]: line for key, line in key_lines(text).items() if str(key[-1]).startswith("key")} == expected


words = st.sampled_from(
    """filesystem network domains extends enabled deny read allow :workspace / ~ /a/** granular set filters timeout
    PreToolUse hooks command matcher prefix_rules pattern token deny_read state read-only never memory_bytes
    writable_roots base_url trust_level""".split()  # noqa: SIM905
)
trees = st.recursive(
    words | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from([*CONFIG_KEYS, "features"]), trees, max_size=2))
def test_any_config_loads_or_names_its_file(config):
    node = parse_json(Source("/etc/c", json.dumps(config)))
    try:
        settings_from("/nowhere", [(Layer("user", None, None, None, ()), node)], {}, NOTHING, [])
    except ConfigError as error:
        assert str(error).startswith("/etc/c: ")


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(name)} = {as_toml(item)}" for name, item in value.items()) + "}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


@given(st.sampled_from(REQUIREMENT_KEYS), trees)
def test_any_requirements_load_or_name_their_file(key, value):
    layer = Layer("system", None, None, None, (), Source("/etc/r", f"{key} = {as_toml(value)}"))
    try:
        settings_from("/nowhere", [(layer, NOTHING)], {}, NOTHING, [])
    except ConfigError as error:
        assert str(error).startswith("/etc/r")


@given(
    st.lists(st.sampled_from([*"'\"`$(){};|&<>\\\n =~", "bash", "-c", "cd", "./a.sh", "$X", "x" * 300])).map("".join)
)
def test_the_scripts_of_any_command_are_absolute_paths(command):
    _, scripts = place_hook(HookCommand("PreToolUse", "", command, 1, ""), "/nowhere")
    assert all(path.startswith("/") for path in scripts)
