"""Runs commands with no sandbox, for full access and for an escalation that the user approved."""

from collections.abc import Mapping, Sequence

from turngate.sandbox.cells import Cell, Pool
from turngate.sandbox.helper.launch import start_helper
from turngate.sandbox.interface import Command, Process


class PlainCell(Cell):
    def __init__(self, pool: Pool, variables: Mapping[str, str]) -> None:
        self._helper = start_helper("turngate.sandbox.helper.plain")
        super().__init__(self._helper.channel, None, pool)
        self.channel.send((dict(variables),))

    def destroy(self) -> None:
        self._helper.stop()


class Unconfined:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._pool = Pool()

    def spawn(self, command: Command, streams: Sequence[int]) -> Process:
        return self._pool.run(
            None, lambda: PlainCell(self._pool, self._variables), lambda cell: cell.run(command, streams)
        )

    def close(self) -> None:
        self._pool.close()
