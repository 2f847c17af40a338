"""What a patch and a file write share: the decision by path, the grant, and how the change is carried out."""

import os
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

from turngate.gate.attempt import SandboxAttempt
from turngate.gate.call import Call
from turngate.gate.tool import Action, Outcome
from turngate.policy import operations
from turngate.policy.access import DENY, HIDDEN, AccessTable
from turngate.policy.decisions import Forbidden, Requirement, file_change_requirement
from turngate.policy.denials import Refusal
from turngate.policy.grants import Surroundings, is_broad, past_shared_folders, path_to_write, smallest_grant
from turngate.policy.paths import lineage, parent
from turngate.policy.permissions import NO_PERMISSIONS
from turngate.text import printable
from turngate.tools.files.access import CONFLICT, Failure, Seen, explain
from turngate.tools.files.claims import claim

_NEVER = "{} is in a place that no grant opens"
_ONLY_BY_NAME = "{} holds credentials; to write it, first ask for it by name with request_permissions"


class FileChangeAction(Action):
    """A subclass looks at its files in `self.preview`, calls `will_touch`, and writes the two methods below it."""

    kind = "patch"

    def __init__(self, call: Call) -> None:
        self.call = call
        self.preview = call.preview()
        self._paths: list[str] = []
        self._hidden_stamps: dict[str, object] = {}
        self._refusal: str | None = None

    def is_hidden(self, path: str) -> bool:
        return bool(self.preview.survey and not self.preview.survey.table.can_read(path))

    def will_touch(self, written: Mapping[str, Seen], read: Sequence[str] = ()) -> None:
        """Works out what to ask for. `written` has every path that is created, changed or removed."""
        self._paths = [*written, *filter(self.is_hidden, read)]
        self._hidden_stamps = {path: _stamp_on_host(path) for path in self._paths if self.is_hidden(path)}
        if (survey := self.preview.survey) is None:
            return
        table, gate = survey.table, self.call.gate
        needs = [self._need(path, seen) for path, seen in written.items() if not table.can_write(path)]
        needs += [Refusal(operations.READ, path) for path in read if self.is_hidden(path)]
        # In a hidden folder the sandbox shows no new name, not even a granted one or its draft.
        folders = (parent(need.target) for need in needs if need.operation != operations.READ)
        needs += [Refusal(operations.READ, folder) for folder in folders if _is_hidden_store(folder, table)]
        if not needs:
            return
        roots = self.preview.workspace_roots
        place = Surroundings(table, gate.machine.home, roots, survey.git_folders, gate.own_folders)
        needs = past_shared_folders(needs, place)
        for path in self._paths:
            if table.access(path) == DENY:
                self._refusal = f"{printable(path)} is denied by the user's configuration, which no grant lifts"
                return
        for operation, path, *_ in needs:
            if operation != operations.READ and not path_to_write(operation, path, place, NO_PERMISSIONS):
                is_store = table.rules.get(path) == HIDDEN and path not in gate.own_folders
                self._refusal = (_ONLY_BY_NAME if is_store else _NEVER).format(printable(path))
                return
        # A command is offered a short list at a time, but a change that is all or nothing needs the whole.
        while more := smallest_grant(needs, place, self.permissions):
            self.permissions |= more
            granted = set(more.write)
            needs = [need for need in needs if granted.isdisjoint(lineage(need.target)) or need.target in table.rules]
        if writes := sorted(self.permissions.write):
            common = os.path.commonpath(writes)
            self.grant_root = writes[0] if is_broad(common, place) else common

    def describe_changes(self) -> dict[str, dict[str, Any]]:
        raise NotImplementedError

    def carry_out(self, attempt: SandboxAttempt) -> Outcome:
        raise NotImplementedError

    @cached_property
    def changes(self) -> dict[str, dict[str, Any]]:  # type: ignore[override]
        """Only a question or a listener needs the diffs."""
        return self.describe_changes()

    @property
    def was_reviewed(self) -> bool:
        """Whether someone has judged the change against the files as they were."""
        return any(approval.by not in ("session", "saved") for approval in self.call.result.approvals)

    def requirement(self) -> Requirement:
        if self._refusal:
            return Forbidden(self._refusal)
        return file_change_requirement(self.call.turn.approval, writable=not self.permissions)

    def approval_keys(self) -> Sequence[Hashable]:
        return self._paths

    def run(self, attempt: SandboxAttempt) -> Outcome:
        with claim(self._paths):
            for path, stamp in self._hidden_stamps.items():
                if self.was_reviewed and _stamp_on_host(path) != stamp:
                    return failed(Failure(path, CONFLICT))
            return self.carry_out(attempt)

    def _need(self, path: str, seen: Seen) -> Refusal:
        if self.is_hidden(path):
            # The sandbox cannot tell what is there. What the host says goes into the question, and no further.
            exists = os.path.lexists(path)
            missing = [folder for folder in lineage(parent(path)) if not os.path.lexists(folder)][-1:]
        else:
            exists = seen.stamp is not None if path == seen.name else seen.error != "ENOENT"
            missing = [] if exists else list(seen.missing_folder)
        if missing:
            return Refusal(operations.MAKE_FOLDER, missing[0], followed_by=(path,))
        return Refusal(operations.MODIFY if exists else operations.CREATE, path)


def failed(failure: Failure) -> Outcome:
    reason = explain(failure.path, failure.error)
    if failure.stuck:
        reason += f". These were changed and could not be put back: {printable(', '.join(failure.stuck))}"
    else:
        reason += ". Nothing was changed."
    data = {"errno": failure.error}
    if failure.refusals and not failure.stuck and failure.error in ("EACCES", "EPERM", "EROFS"):
        return Outcome(1, stderr=f"{reason}\n", refusals=failure.refusals, data=data)
    return Outcome(1, status="failed", reason=reason, data=data)


def _is_hidden_store(folder: str, table: AccessTable) -> bool:
    return table.access(folder) == HIDDEN and table.rule_for(folder) is not None


def _stamp_on_host(path: str) -> object:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
