"""Asks before a git command that would be blocked halfway, and then fail on a retry: `git worktree add -b`, say."""

from collections.abc import Sequence

from turngate.gate.call import Call
from turngate.policy.access import GIT
from turngate.policy.grants import Surroundings, may_be_offered
from turngate.rules.syntax import TooComplexError
from turngate.sandbox.git import is_git_folder
from turngate.sandbox.git_commands import paths_written_by, read_git_command
from turngate.tools.folders import commands_in_folders


def paths_to_ask_for(command: str | Sequence[str], cwd: str, call: Call) -> list[str]:
    try:
        found = [read_git_command(words, folder) for words, folder in commands_in_folders(command, cwd) if folder]
    except TooComplexError:
        return []
    wanted = {path for git in found if git and not git.can_be_repeated for path in paths_written_by(git)}
    gate = call.gate
    if not wanted or (confinement := gate.confinement(call.turn, call.standing_grant())) is None:
        return []
    table = confinement.files.table()
    table.rules.update(dict.fromkeys(filter(is_git_folder, confinement.files.granted), GIT))
    place = Surroundings(table, gate.machine.home, call.turn.workspace_roots, {}, gate.own_folders)
    return sorted(path for path in wanted if not table.can_write(path) and may_be_offered(path, place))
