"""Every method of the wire, with its types."""

from turngate.server.protocol import approvals, commands, common, items, threads

CLIENT_REQUESTS: dict[str, tuple[type, type]] = {
    "initialize": (common.InitializeParams, common.InitializeResult),
    "permissionProfile/list": (common.ProfileListParams, common.ProfileListResult),
    "thread/start": (threads.ThreadStartParams, threads.ThreadStartResult),
    "thread/unsubscribe": (threads.OnThread, threads.UnsubscribeResult),
    "turn/start": (threads.TurnStartParams, threads.TurnStartResult),
    "turn/end": (threads.TurnEndParams, common.Empty),
    "turn/interrupt": (threads.TurnEndParams, common.Empty),
    "tool/list": (threads.ToolListParams, threads.ToolListResult),
    "tool/call": (threads.ToolCallParams, threads.Record),
    "command/exec": (commands.ExecParams, commands.ExecResult),
    "command/exec/write": (commands.WriteParams, common.Empty),
    "command/exec/resize": (commands.ResizeParams, common.Empty),
    "command/exec/terminate": (commands.TerminateParams, common.Empty),
}

SERVER_REQUESTS: dict[str, tuple[type, type]] = {
    "item/commandExecution/requestApproval": (approvals.CommandQuestion, approvals.DecisionAnswer),
    "item/fileChange/requestApproval": (approvals.FileChangeQuestion, approvals.DecisionAnswer),
    "item/permissions/requestApproval": (approvals.PermissionsQuestion, approvals.PermissionsAnswer),
}

NOTIFICATIONS: dict[str, type] = {
    "configWarning": common.ConfigWarning,
    "warning": threads.ThreadWarning,
    "thread/started": threads.ThreadStarted,
    "thread/closed": threads.OnThread,
    "thread/status/changed": threads.StatusChanged,
    "thread/settings/updated": threads.SettingsUpdated,
    "turn/started": threads.TurnChanged,
    "turn/completed": threads.TurnChanged,
    "item/started": items.ItemStarted,
    "item/completed": items.ItemCompleted,
    "item/commandExecution/outputDelta": items.OutputDelta,
    "hook/started": items.HookChanged,
    "hook/completed": items.HookChanged,
    "serverRequest/resolved": approvals.RequestResolved,
    "command/exec/outputDelta": commands.ExecOutputDelta,
}
