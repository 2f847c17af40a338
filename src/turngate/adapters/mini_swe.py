"""An environment for mini-swe-agent, which asks only before a command, so the session's approver is asked."""

import platform
from typing import Any

from minisweagent.environments.local import LocalEnvironment, LocalEnvironmentConfig
from minisweagent.utils.serialize import recursive_merge

from turngate import ApprovalRequest, Decision, Session, ShellTool, describe_request
from turngate.adapters._results import LARGE_OUTPUT_CAP, exit_code, notice, on_own_lines


class TurngateEnvironment(LocalEnvironment):
    """`cwd`, `env` and `timeout` are mini-swe-agent's own settings. The other options are those of `Session`.

    A YAML file cannot hold a function, so `approver` may also be `terminal`.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**{name: options.pop(name) for name in LocalEnvironmentConfig.model_fields if name in options})
        if options.get("approver") == "terminal":
            options["approver"] = _ask_on_terminal
        self.session = Session(self.config.cwd or ".", **options)
        self.session.register_tool(ShellTool(merge_streams=True, output_cap=LARGE_OUTPUT_CAP), replace=True)

    def execute(self, action: dict[str, Any], cwd: str = "", *, timeout: int | None = None) -> dict[str, Any]:
        result = self.session.shell(
            action.get("command", ""),
            workdir=cwd or None,
            env=self.config.env or None,
            timeout_ms=(timeout or self.config.timeout) * 1000,
        )
        output = {
            "output": on_own_lines(result.stdout, result.stderr),
            "returncode": exit_code(result),
            "exception_info": notice(result),
        }
        if result.truncated:
            output["exception_info"] = on_own_lines(notice(result), "The output was cut, so it cannot be a submission.")
        else:
            self._check_finished(output)
        return output

    def get_template_vars(self, **kwargs: Any) -> dict[str, Any]:
        """Without the host's variables, whose secrets commands do not get either."""
        return recursive_merge(self.config.model_dump(), platform.uname()._asdict(), kwargs)

    def cleanup(self) -> None:
        self.session.close()


def _ask_on_terminal(request: ApprovalRequest) -> Decision:
    typed = input(f"{describe_request(request)}\nAllow? [y/N] ")
    return Decision.ACCEPT if typed.strip().lower() in ("y", "yes") else Decision.DECLINE
