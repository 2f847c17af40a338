"""The permission runtime for coding agents.

Names load on first use: the sandbox's helper interpreter and the command line import this package too,
and pay for every module that it pulls in.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from turngate.api.async_session import AsyncSession as AsyncSession
    from turngate.api.audit import read_audit as read_audit
    from turngate.api.caches import clear_caches as clear_caches
    from turngate.api.describe import request_parts as request_parts
    from turngate.api.doctor import Diagnosis as Diagnosis
    from turngate.api.doctor import doctor as doctor
    from turngate.api.explain import Explanation as Explanation
    from turngate.api.rules import check_rules as check_rules
    from turngate.api.session import Session as Session
    from turngate.api.trust import ProjectReview as ProjectReview
    from turngate.api.trust import review_project as review_project
    from turngate.api.trust import revoke_trust as revoke_trust
    from turngate.api.trust import trusted_projects as trusted_projects
    from turngate.config.denied_hosts import deny_host as deny_host
    from turngate.config.overrides import is_override as is_override
    from turngate.config.places import config_folder as config_folder
    from turngate.config.saved import SavedAnswer as SavedAnswer
    from turngate.config.saved import forget_answers as forget_answers
    from turngate.config.saved import saved_answers as saved_answers
    from turngate.errors import ConfigError as ConfigError
    from turngate.errors import InputError as InputError
    from turngate.errors import SandboxError as SandboxError
    from turngate.errors import TurngateError as TurngateError
    from turngate.gate.attempt import SandboxAttempt as SandboxAttempt
    from turngate.gate.audit.suggest import suggest_config as suggest_config
    from turngate.gate.call import Approver as Approver
    from turngate.gate.call import Call as Call
    from turngate.gate.events import ActionReady as ActionReady
    from turngate.gate.events import ApprovalRequested as ApprovalRequested
    from turngate.gate.events import ApprovalResolved as ApprovalResolved
    from turngate.gate.events import AttemptStarted as AttemptStarted
    from turngate.gate.events import CallCompleted as CallCompleted
    from turngate.gate.events import CallStarted as CallStarted
    from turngate.gate.events import Denied as Denied
    from turngate.gate.events import Event as Event
    from turngate.gate.events import HookRan as HookRan
    from turngate.gate.events import OutputReceived as OutputReceived
    from turngate.gate.model_text import describe_denial as describe_denial
    from turngate.gate.question_text import describe_decision as describe_decision
    from turngate.gate.question_text import describe_grant as describe_grant
    from turngate.gate.question_text import describe_request as describe_request
    from turngate.gate.records import Advice as Advice
    from turngate.gate.records import Approval as Approval
    from turngate.gate.records import ApprovalRequest as ApprovalRequest
    from turngate.gate.records import Attempt as Attempt
    from turngate.gate.records import Result as Result
    from turngate.gate.records import Status as Status
    from turngate.gate.tool import Action as Action
    from turngate.gate.tool import Outcome as Outcome
    from turngate.gate.tool import Tool as Tool
    from turngate.policy.approval import Decision as Decision
    from turngate.policy.decisions import Forbidden as Forbidden
    from turngate.policy.decisions import NeedsApproval as NeedsApproval
    from turngate.policy.decisions import Skip as Skip
    from turngate.policy.denials import Denial as Denial
    from turngate.policy.denials import NetworkContext as NetworkContext
    from turngate.policy.limits import Limits as Limits
    from turngate.policy.permissions import Permissions as Permissions
    from turngate.policy.profiles import Entry as Entry
    from turngate.policy.profiles import NetworkPolicy as NetworkPolicy
    from turngate.policy.profiles import Profile as Profile
    from turngate.policy.profiles import WorkspaceWrite as WorkspaceWrite
    from turngate.policy.profiles import workspace_profile as workspace_profile
    from turngate.policy.turn import Turn as Turn
    from turngate.sandbox.execution import Execution as Execution
    from turngate.sandbox.interface import Command as Command
    from turngate.sandbox.interface import Terminal as Terminal
    from turngate.sandbox.streams import Feed as Feed
    from turngate.text import printable as printable
    from turngate.tools.shell import ShellTool as ShellTool

__version__ = "0.1.0"

_MODULES = {
    "api.async_session": "AsyncSession",
    "api.audit": "read_audit",
    "api.caches": "clear_caches",
    "api.describe": "request_parts",
    "api.doctor": "Diagnosis doctor",
    "api.explain": "Explanation",
    "api.rules": "check_rules",
    "api.session": "Session",
    "api.trust": "ProjectReview review_project revoke_trust trusted_projects",
    "config.denied_hosts": "deny_host",
    "config.overrides": "is_override",
    "config.places": "config_folder",
    "config.saved": "SavedAnswer forget_answers saved_answers",
    "errors": "ConfigError InputError SandboxError TurngateError",
    "gate.attempt": "SandboxAttempt",
    "gate.audit.suggest": "suggest_config",
    "gate.call": "Approver Call",
    "gate.events": "ActionReady ApprovalRequested ApprovalResolved AttemptStarted "
    "CallCompleted CallStarted Denied Event HookRan OutputReceived",
    "gate.model_text": "describe_denial",
    "gate.question_text": "describe_decision describe_grant describe_request",
    "gate.records": "Advice Approval ApprovalRequest Attempt Result Status",
    "gate.tool": "Action Outcome Tool",
    "policy.approval": "Decision",
    "policy.decisions": "Forbidden NeedsApproval Skip",
    "policy.denials": "Denial NetworkContext",
    "policy.limits": "Limits",
    "policy.permissions": "Permissions",
    "policy.profiles": "Entry NetworkPolicy Profile WorkspaceWrite workspace_profile",
    "policy.turn": "Turn",
    "sandbox.execution": "Execution",
    "sandbox.interface": "Command Terminal",
    "sandbox.streams": "Feed",
    "text": "printable",
    "tools.shell": "ShellTool",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'turngate' has no attribute {name!r}")
        value = globals()[name] = getattr(__import__(f"turngate.{_HOMES[name]}", fromlist=[name]), name)
        return value

    def __dir__() -> list[str]:
        return __all__
