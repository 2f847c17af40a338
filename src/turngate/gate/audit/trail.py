"""The listener that writes the trail."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from time import gmtime, monotonic, strftime, time
from typing import TYPE_CHECKING, Any

from turngate.errors import ConfigError, TurngateError
from turngate.gate import events
from turngate.gate.audit.files import VERSION, Draft, Entry, append, check_appendable, make_folder, settle_drafts
from turngate.gate.audit.redact import MOST_CHARACTERS, Redactor, secret_values
from turngate.gate.machine import own_state_folders

if TYPE_CHECKING:
    from turngate.gate.gate import Gate
    from turngate.gate.options import PathLike
    from turngate.gate.records import Approval, ApprovalRequest, Result

_ASKED = ("kind", "category", "unsandboxed", "proposed_rule")
_FREE_TEXT = frozenset(("question", "reason", "rationale", "proposed_rule"))
_PLACES = frozenset(("target", "host", "read", "write", "connect"))
_MOST_VARIABLES = 1000
# Lines of one word, typed after a command that asks for a password.
_ANSWERS = r"(?m)(?:\b(?:sudo|su|ssh|scp|passwd|login|kinit|read)\b.{0,256}| -[pW])\n((?:\S++\n){1,3})"


def default_folders() -> list[str]:
    """The first that can be written is used."""
    return [os.path.join(folder, "audit") for folder in own_state_folders()]


class AuditTrail:
    def __init__(self, gate: Gate, path: PathLike | None) -> None:
        self._gate = gate
        self._folder = _usable_folder(default_folders() if path is None else [os.path.realpath(path)])
        self._host_secrets = secret_values((*os.environ.items(), *gate.settings.environment.set))
        self._as_the_host_set_it = Redactor(self._host_secrets).known
        """For what no call chooses. A call that named it as its secret would drop out of every search."""
        self._last_typed = ""
        self._calls: dict[str, _CallEntry] = {}

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.CallStarted):
            self._start(event)
        elif isinstance(event, events.CallCompleted):
            if entry := self._calls.pop(event.call_id, None):
                entry.complete(event.result)
        elif not isinstance(event, events.OutputReceived):
            try:
                self._calls[event.call_id].note(event)
            except OSError as error:
                raise TurngateError(_cannot_write(self._folder, error)) from None

    def _start(self, event: events.CallStarted) -> None:
        redactor = self._redactor_for(event.input)
        now, turn = time(), self._gate.turn
        is_registered = isinstance(event.tool, str) and event.tool in self._gate.tools
        fields = {
            "version": VERSION,
            "id": os.urandom(8).hex(),
            "time": f"{strftime('%Y-%m-%dT%H:%M:%S', gmtime(now))}.{int(now % 1 * 1000):03}Z",
            "session_id": self._gate.session_id,
            "turn_id": event.turn_id,
            "call_id": event.call_id,
            "tool": event.tool if is_registered else redactor.value(event.tool),
            "input": redactor.value(event.input),
            "cwd": self._as_the_host_set_it(turn.cwd),
            "approval_policy": turn.approval.spelled(),
            "approvals": [],
        }
        if stale := self._calls.get(event.call_id):  # Another listener raised before the end of that call got here.
            stale.abandon()
        entry = self._calls[event.call_id] = _CallEntry(self._folder, fields, redactor, self._as_the_host_set_it)
        # Nothing has happened yet. If the fault lasts, it stops the call at its question or its attempt.
        with suppress(OSError):
            entry.save()

    def _redactor_for(self, input: object) -> Redactor:
        secrets = self._host_secrets
        if not isinstance(input, Mapping):  # No tool takes it, and it may be a patch or a file's content.
            return Redactor(secrets, input if isinstance(input, str) else None)
        if isinstance(variables := input.get("env"), Mapping):
            secrets |= secret_values(islice(variables.items(), _MOST_VARIABLES))
        chars = input.get("chars")
        if not isinstance(chars, str) or not any(char.isprintable() for char in chars):
            return Redactor(secrets)
        # What is typed at a shell is a command. What is typed at anything else may be a password.
        if not self._gate.jobs.awaits_a_command(input.get("session_id")):
            self._last_typed = ""
            return Redactor(secrets, chars)
        redactor = Redactor(secrets)
        for answer in self._typed_ahead(chars):
            redactor.learn(answer)
        return redactor

    def _typed_ahead(self, chars: str) -> list[str]:
        """A password can be typed before its prompt shows, and with no terminal there may be no prompt."""
        import re

        typed = self._last_typed + chars[:MOST_CHARACTERS].replace("\r", "\n")
        self._last_typed = typed[-512:]
        return " ".join(re.findall(_ANSWERS, typed)).split()


class _CallEntry:
    def __init__(
        self, folder: str, fields: Entry, redactor: Redactor, as_the_host_set_it: Callable[[str], str]
    ) -> None:
        self._folder = folder
        self._turn_cwd: str = fields["cwd"]
        self._as_the_host_set_it = as_the_host_set_it
        self._redactor = redactor
        self._started = monotonic()
        self._saved: Entry = {}
        self._unsaved = fields
        self._draft: Draft | None = None
        self._approved = False

    def note(self, event: events.Event) -> None:
        if isinstance(event, events.AttemptStarted):
            self._add("attempts", self._record(event.attempt.to_dict()))
            self.save()
            check_appendable(self._folder)
        elif isinstance(event, events.ActionReady):
            start = self._turn_cwd if f"{event.cwd}/".startswith(f"{self._turn_cwd}/") else ""
            command = self._redactor.value(event.command)
            self._unsaved.update(command=command, cwd=start + self._redactor.known(event.cwd[len(start) :]))
            if event.changes:
                self._unsaved["files"] = self._redactor.value(list(event.changes))
        elif isinstance(event, events.ApprovalRequested):
            self._unsaved["open_question"] = event.request.approval_id
            self.save()
        elif isinstance(event, events.ApprovalResolved):
            self._add("approvals", self._answer(event.request, event.approval))
            self._unsaved["open_question"] = None
            self._approved |= event.approval.decision.accepts
            self.save(durable=event.approval.decision.accepts)
        elif isinstance(event, events.HookRan):
            self._add("hooks", {"event": event.event, "name": self._redactor.value(event.name), "status": event.status})

    def save(self, *, durable: bool = False) -> None:
        if self._draft is None:
            self._draft = Draft(self._folder, self._unsaved["id"])
        self._draft.update(self._unsaved, durable=durable)
        self._saved.update(self._unsaved)
        self._unsaved = {}

    def complete(self, result: Result) -> None:
        """The action is over, so a fault here must not cost the caller its result."""
        self._unsaved.update(self._outcome(result))
        entry = {**self._saved, **self._unsaved}
        entry.pop("open_question", None)
        try:
            append(self._folder, entry, durable=self._approved)
            if self._draft:
                self._draft.remove()
        except OSError as error:
            result.notes.append(f"{_cannot_write(self._folder, error)}. Tell the user.")
            with suppress(OSError):
                self.save()
        finally:
            self.abandon()

    def abandon(self) -> None:
        if self._draft:
            self._draft.close()
            self._draft = None

    def _add(self, name: str, item: Entry) -> None:
        self._unsaved[name] = [*(self._unsaved.get(name) or self._saved.get(name) or ()), item]

    def _answer(self, request: ApprovalRequest, approval: Approval) -> Any:
        asked = {name: getattr(request, name) for name in _ASKED}
        asked["additional_permissions"] = request.additional_permissions.to_dict()
        fields = {**approval.to_dict(), "question": request.reason, **asked}
        return self._record({name: value for name, value in fields.items() if value})

    def _record(self, value: Any, name: str = "") -> Any:
        """One of the gate's own. Its names and fixed words stay, even where a secret is spelled as one of them."""
        if isinstance(value, dict):
            return {name: self._record(item, name) for name, item in value.items()}
        if name in _FREE_TEXT:
            return self._redactor.value(value)
        if isinstance(value, list):
            return [self._record(item, name) for item in value]
        if name == "workspace_roots":
            return self._as_the_host_set_it(value)
        return self._redactor.place(value) if name in _PLACES else value

    def _outcome(self, result: Result) -> Entry:
        redacted = self._redactor.value
        attempts = [self._record(attempt.to_dict()) for attempt in result.attempts]
        fields = {
            "approval_policy": result.approval_policy,
            "status": result.status,
            "reason": result.reason and redacted(_without_quotations(result)),
            "rule": result.rule,
            "exit_code": result.exit_code,
            "denials": attempts[-1]["denials"] if attempts else [],
            "attempts": attempts,
            "seconds": round(monotonic() - self._started, 3),
        }
        if "hooks" in self._saved or "hooks" in self._unsaved:  # One of them may have rewritten it.
            fields["input"] = redacted(result.input)
        if isinstance(job_id := result.data.get("session_id"), int):
            fields["job_id"] = job_id
        return fields


def _without_quotations(result: Result) -> str:
    """The reason for a failure may quote a patch or a file, on further lines or between quotation marks."""
    reason = (result.reason or "").partition("\n")[0]
    if result.status == "failed" and (result.tool == "apply_patch" or "apply_patch" in str(result.input)):
        import re

        return re.sub(r"""(?<!\w)['"`].*""", "[left out]", reason)
    return reason


def _usable_folder(folders: list[str]) -> str:
    faults = []
    for folder in folders:
        try:
            make_folder(folder)
            if not os.access(folder, os.W_OK):
                raise PermissionError(13, "Permission denied")
        except OSError as error:
            faults.append(_cannot_write(folder, error))
        else:
            with suppress(OSError):  # They keep until there is room.
                settle_drafts(folder)
            return folder
    raise ConfigError(faults[0])


def _cannot_write(folder: str, error: OSError) -> str:
    return f"the audit trail in {folder} cannot be written: {error.strerror}"
