"""A thread's session, and what the client has chosen for it."""

from collections.abc import Mapping
from typing import Any

import msgspec

from turngate import ConfigError, Profile, Session, Turn
from turngate.server.profiles import policy_of
from turngate.server.protocol.common import ApprovalPolicy
from turngate.server.protocol.threads import ActiveProfile, Overrides, ThreadSettings, ThreadStartParams

NO_MODEL = "none"


class ThreadPolicy:
    def __init__(self, session: Session, params: ThreadStartParams) -> None:
        """The session comes with no choice of the client's, so that what the user denied outlasts each of them."""
        self.session = session
        self.missing_reviewer: str | None = None
        """Why the automatic review that the client asked for cannot be had. Nobody answers in its place."""
        self._model = (params.model or NO_MODEL, params.model_provider or NO_MODEL)
        self._named = not params.sandbox
        self.start_turn(msgspec.structs.replace(params, cwd=None), None, sandbox=params.sandbox)

    def start_turn(self, params: Overrides, unnamed: Profile | None, **more: Any) -> Turn:
        """If the overrides are refused, nothing changes."""
        turn = self._start_reviewed(
            params.approvals_reviewer,
            cwd=params.cwd,
            approval=msgspec.to_builtins(params.approval_policy),
            permissions=unnamed or params.permissions,
            workspace_roots=params.runtime_workspace_roots,
            **more,
        )
        self._named = params.permissions is not None or (self._named and not unnamed)
        return turn

    def settings(self) -> ThreadSettings:
        turn = self.session.turn
        return ThreadSettings(
            turn.cwd,
            msgspec.convert(turn.approval.spelled(), ApprovalPolicy),
            "user" if turn.reviewer == "user" and not self.missing_reviewer else "auto_review",
            ActiveProfile(turn.profile.name, turn.profile.extends) if self._named else None,
            list(turn.workspace_roots),
            *self._model,
            policy_of(turn.profile),
            {"mode": "default", "settings": {"model": self._model[0]}},
        )

    def _start_reviewed(self, reviewer: str | None, **options: Any) -> Turn:
        """Codex's SDK asks for automatic review by default, and its default handler says yes to every question.

        So with no guardian the thread must still start, and its questions must not fall to the client.
        """
        if reviewer is None and self.missing_reviewer:
            reviewer = "auto_review"
        try:
            turn = self.session.start_turn(approvals_reviewer=reviewer, **options)
            self.missing_reviewer = None
        except ConfigError as error:
            if reviewer in (None, "user"):
                raise
            turn = self.session.start_turn(approvals_reviewer="user", **options)
            self.missing_reviewer = str(error)
        return turn


def config_overrides(config: Mapping[str, Any]) -> list[str]:
    """`thread/start`'s `config` as `KEY=VALUE` items."""
    return [f"{key}={_toml(value)}" for key, value in config.items() if value is not None]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items() if item is not None) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return msgspec.json.encode(value).decode().replace("\x7f", "\\u007f")
