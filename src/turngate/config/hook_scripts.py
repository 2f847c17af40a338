"""The scripts that a hook's command names. They run outside the sandbox, so they are protected, and pinned by trust."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from itertools import pairwise

from turngate.config.places import home
from turngate.config.settings import HookCommand
from turngate.policy.paths import is_within, lineage

PROJECT_VARIABLES = ("TURNGATE_PROJECT_DIR", "CLAUDE_PROJECT_DIR")
_CODE_SUFFIX = re.compile(r"\.(sh|bash|zsh|pyc?|so|[mc]?js|ts|rb|pl|lua|php|jq|awk|jar)\Z")
_SHELL = re.compile(r"(ba|da|z|k)?sh")
_RUNS_ITS_ARGUMENT = re.compile(rf"{_SHELL.pattern}|source|\.|exec|python[\d.]*|node|deno|bun|ruby|perl|php|lua|-f")
_GIT_ROOT = re.compile(r"\$\(git rev-parse --show-toplevel[^)]*\)|`git rev-parse --show-toplevel`")
_AGENT_FOLDERS = (".turngate", ".claude", ".codex", ".agents")


def place_hook(hook: HookCommand, project: str) -> tuple[HookCommand, list[str]]:
    """The hook as it is to run for `project`, and its scripts' paths, whether or not they exist yet."""
    named = list(_named_scripts(hook.command, project, depth=0))
    scripts = list(dict.fromkeys(os.path.normpath(os.path.join(project, path)) for path in named))
    folders = {os.path.dirname(os.path.realpath(path)): None for path in scripts if not _is_interpreter(path)}
    closed = [folder for folder in folders if _is_closed(folder, project)]
    anchored = bool(re.search(r"\$\{?PWD|git rev-parse", hook.command)) or not all(map(os.path.isabs, named))
    return hook._replace(project=project, anchored=anchored, import_folders=tuple(closed)), scripts


def repository_of(project: str) -> str:
    """The root of the git checkout that holds `project`, or else `project` itself."""
    return next((folder for folder in lineage(project) if os.path.lexists(os.path.join(folder, ".git"))), project)


def in_agent_folder(path: str, project: str) -> bool:
    return any(is_within(path, os.path.join(project, name)) for name in _AGENT_FOLDERS)


def _is_interpreter(path: str) -> bool:
    return bool(_RUNS_ITS_ARGUMENT.fullmatch(os.path.basename(path)))


def _is_closed(folder: str, project: str) -> bool:
    """Whether, by default, no sandboxed command can put a file there."""
    if folder == "/tmp":
        return False
    return not is_within(folder, project) or is_within(home(), project) or in_agent_folder(folder, project)


def looks_like_code(path: str) -> bool:
    return bool(_CODE_SUFFIX.search(path)) or (os.path.isfile(path) and bool(os.stat(path).st_mode & 0o111))


def _named_scripts(command: str, project: str, depth: int) -> Iterator[str]:
    """A file that a hook writes, such as its log, is left out: pinning it would end the trust at the first call."""
    folder = ""
    for words in _simple_commands(_GIT_ROOT.sub("${TURNGATE_GIT_ROOT}", command)):
        words = [_expand(word, project) for word in words if not re.match(r"\w+=", word)]
        if words[:1] == ["cd"] and len(words) > 1:
            folder = os.path.join(folder, words[-1])
            continue
        if depth < 4 and any(_SHELL.fullmatch(os.path.basename(word)) for word in words):
            for flag, script in pairwise(words):
                if re.fullmatch(r"-[a-z]*c", flag):
                    yield from _named_scripts(script, project, depth + 1)
        yield from _scripts_among(words, folder, project)


def _scripts_among(words: list[str], folder: str, project: str) -> Iterator[str]:
    if words and "/" not in words[0] and (program := shutil.which(words[0])) and is_within(program, project):
        yield program
    expects_script = False
    for index, word in enumerate(words):
        path = os.path.join(folder, word.partition("=")[2] if word.startswith("--") else word)
        full = os.path.join(project, path)
        runs = "/" in word if index == 0 else expects_script
        if _is_script(full, word, runs=runs):
            yield path
        runner = _is_interpreter(word) and (word != "." or index == 0)
        expects_script = runner or (expects_script and word.startswith("-") and word not in ("-c", "-m"))


def _is_script(path: str, word: str, *, runs: bool) -> bool:
    if os.path.isfile(path):
        return runs or looks_like_code(path)
    # One that is missing counts too, or a command could create it.
    missing = not os.path.exists(path) and bool(re.fullmatch(r"[\w./@+][\w./@+ -]*" if runs else r"[\w./@+-]+", word))
    return missing and ((runs and "/" in word) or bool(_CODE_SUFFIX.search(word)))


def _simple_commands(command: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(command.replace("\\\n", ""), posix=True, punctuation_chars="();<>|&`\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    tokens: list[str] = []
    try:
        tokens.extend(lexer)
    except ValueError:  # a lone quote, which a comment or a here-document may hold
        tokens += re.findall(r"""[();<>|&`\n]+|[^\s();<>|&`"']+""", command)
    words: list[str] = []
    written = False
    for token in tokens:
        operator = not token.strip("();<>|&`\n")
        if operator and token and not token.endswith((">", "<", ">&", ">|")):
            yield words
            words = []
        elif not (operator or written or (not words and token in ("if", "then", "else", "do", "!", "{"))):
            words.append(token)
        written = operator and token.endswith((">", ">&", ">|"))
    yield words


def _expand(word: str, project: str) -> str:
    def value(match: re.Match[str]) -> str:
        name = match[1] or match[3]
        if name == "TURNGATE_GIT_ROOT":
            return repository_of(project)
        return project if name in (*PROJECT_VARIABLES, "PWD") else os.environ.get(name) or match[2] or ""

    word = home() + word[1:] if word.startswith("~/") else word
    return re.sub(r"\$\{(\w+)(?::?-([^{}]*))?\}|\$(\w+)", value, word)
