"""The smallest profile that would have avoided the questions that were answered yes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from turngate.gate.audit.redact import REDACTED
from turngate.gate.requirement import ALL_BUT_THE_DENIED
from turngate.policy.paths import lineage
from turngate.policy.permissions import Permissions
from turngate.policy.profiles import BUILT_IN_PROFILES, is_pattern
from turngate.sandbox.git import is_git_folder
from turngate.text import printable

_NOT_ASKED = ("session", "saved")


def suggest_config(entries: Iterable[Mapping[str, Any]]) -> str:
    """A whole config.toml. What no profile can hold is named in comments."""
    grants: dict[str, Permissions] = defaultdict(Permissions)
    questions: Counter[str] = Counter()
    remarks: dict[str, None] = {}
    for entry in entries:
        profile = next((attempt["permission_profile"] for attempt in entry.get("attempts", ())), None)
        for approval in entry["approvals"]:
            if not approval["decision"].startswith("accept") or approval["by"] in _NOT_ASKED:
                continue
            grant = Permissions(**approval.get("permissions", approval.get("additional_permissions", {})))
            dropped = approval.get("unsandboxed") or approval["decision"] == "accept_unsandboxed"
            if (dropped and not grant) or grant.covers(ALL_BUT_THE_DENIED):
                remarks["Running with no sandbox is always a question."] = None
            elif not grant:
                remarks["Some questions came from a rule, a hook, a tool or the approval policy."] = None
            elif profile:
                grants[profile] |= grant
                questions[profile] += 1
    if not questions:
        return _commented(["No question about a permission was answered yes.", *remarks])
    (base, count), *others = questions.most_common()
    left_out = [f"Left out: {number} given under the profile {name}." for name, number in others]
    return _config(base, grants[base], count, [*remarks, *left_out])


def _config(base: str, grant: Permissions, count: int, remarks: list[str]) -> str:
    name = f"{base}+" if base.startswith("suggested") else "suggested"
    table = f"permissions.{_quoted(name)}"
    lines = [f"default_permissions = {_quoted(name)}", "", f"[{table}]", f"extends = {_quoted(base)}"]
    if base not in BUILT_IN_PROFILES:
        remarks.append(f"Use this together with the file that defines the profile {base}.")
    access = {**dict.fromkeys(grant.read, "read"), **dict.fromkeys(grant.write, "write")}
    faults = {path: fault for path in access if (fault := _why_not(path, access[path]))}
    paths = _without_covered({path: level for path, level in access.items() if path not in faults})
    if paths:
        lines += ["", f"[{table}.filesystem]", *(f'{_quoted(path)} = "{paths[path]}"' for path in sorted(paths))]
    sockets = [target for target in grant.connect if target.startswith("/")]
    hosts = [target for target in grant.connect if target not in sockets and REDACTED not in target]
    if hosts or grant.network:
        lines += ["", f"[{table}.network]", "enabled = true"]
    if hosts and not grant.network:
        lines += ["", f"[{table}.network.domains]", *(f'{_quoted(host)} = "allow"' for host in hosts)]
    remarks += [f"Left out: {access[path]} {path}. {fault}" for path, fault in faults.items()]
    remarks += [f'Left out: the socket {path}. Answer "always" for it.' for path in sockets]
    remarks += [f"Left out: {host}. Its name holds a secret." for host in grant.connect if REDACTED in host]
    remarks += [f"Left out: publishing port {port}. Use publish_ports." for port in grant.publish]
    heading = f"From {count} {'answer' if count == 1 else 'answers'} of yes. Every command would get these permissions."
    return "\n".join((_commented([heading, *remarks]), *lines))


def _why_not(path: str, level: str) -> str | None:
    if is_pattern(path) or any("\ud800" <= char <= "\udfff" for char in path):
        return "A profile cannot spell that name."
    if level == "write" and (path.endswith("/.git") or is_git_folder(path)):
        return "Use --allow-git, which keeps hooks and config closed."
    return None


def _without_covered(paths: dict[str, str]) -> dict[str, str]:
    """A folder that is written covers what is written below it, except for names that are closed by default."""

    def is_covered(path: str) -> bool:
        for above in lineage(path):
            if above != path and paths.get(above) == "write":
                names = path[len(above) :].split("/")
                return not any(name.startswith(".") for name in names)
        return False

    return {path: level for path, level in paths.items() if level == "read" or not is_covered(path)}


def _quoted(text: str) -> str:
    plain = (char if char.isprintable() and char not in '"\\' else f"\\U{ord(char):08X}" for char in text)
    return f'"{"".join(plain)}"'


def _commented(lines: Iterable[str]) -> str:
    return "\n".join(f"# {printable(line)}" for line in lines)
