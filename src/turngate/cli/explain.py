"""`turngate explain`: what would happen to a command, and which rule or setting says so."""

import argparse
import json

from turngate import NetworkPolicy, Session, describe_grant, printable
from turngate.cli.main import complain
from turngate.cli.policy_options import add_policy_arguments, session_options

_VERDICTS = {"skip": "It would run unasked", "needs_approval": "It would need approval", "forbidden": "It is forbidden"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_policy_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the explanation as JSON")


def run(arguments: argparse.Namespace) -> int:
    with Session(**session_options(arguments), private_tmp=False) as session:
        for notice in session.notices:
            complain(notice)
        explanation = session.explain(arguments.command)
        profile = session.turn.profile
    if arguments.json:
        print(json.dumps(explanation.to_dict()))
        return 0
    policy = explanation.approval_policy
    rows = {
        "Decided by": [explanation.source],
        "Approval": [policy if isinstance(policy, str) else json.dumps(policy)],
        "Answered by": [f"the {explanation.reviewer}"] if explanation.requirement == "needs_approval" else [],
        "Sandbox": [f"{explanation.sandbox} ({explanation.permission_profile})"],
        "Chosen by": [explanation.profile_source],
        "Roots": explanation.workspace_roots,
        "Network": _network(profile.network) if profile.kind == "managed" else [],
        "Denied": [*(entry.path for entry in profile.entries if entry.access == "deny"), *profile.network.deny],
        "Granted": describe_grant(explanation.additional_permissions),
        "Hooks": explanation.hooks,
    }
    print(printable(f"{_VERDICTS[explanation.requirement]}: {explanation.reason}"))
    for label, texts in rows.items():
        for index, text in enumerate(texts):
            print(f"  {'' if index else label:<13}{printable(text)}")
    return 0


def _network(policy: NetworkPolicy) -> list[str]:
    return ["open"] if policy.open else list(policy.allow) or ["none"]
