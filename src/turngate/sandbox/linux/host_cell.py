"""The host's side of one Linux cell, and how it follows changes on the host under a running command."""

import os
import select
from _signal import SIGKILL
from _thread import allocate_lock
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from turngate.policy import operations
from turngate.policy.access import DENY, HIDDEN, READ
from turngate.policy.paths import is_within
from turngate.sandbox.cells import Cell, Pool
from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.interface import Report
from turngate.sandbox.linux import kernel, mounts
from turngate.sandbox.linux.keeper_link import KeeperLink
from turngate.sandbox.linux.layout import lay_out
from turngate.sandbox.linux.marks import Marks, proxy_client
from turngate.sandbox.survey import Survey

if TYPE_CHECKING:
    from turngate.sandbox.linux.bare.cover import Cover

_MILLISECONDS_TO_DIE = 5000


class LinuxCell(Cell):
    survey: Survey

    def __init__(
        self, channel: Channel, key: Hashable, pool: Pool, survey: Survey, pid: int, descriptors: Sequence[int]
    ) -> None:
        super().__init__(channel, key, pool)
        self.survey = self.guarded_for = survey
        self.cover: Cover | None = None
        """What Landlock lets it read, if it has no namespaces."""
        self.marks: Marks | None = None
        _, self.proxy_socket, self.lookup_socket = (*descriptors, None, None)[:3]
        self.lock = allocate_lock()
        self.destroyed = False
        self._pid = pid
        self._descriptors = descriptors
        self._mount_points: dict[str, tuple[int, int] | None] = {}

    def shares_tmp(self, own_tmp: str, mounted: Iterable[str]) -> None:
        """A command in another cell can remove a mount point in there, which takes this cell's mount with it."""
        self.has_own_tmp = True
        points = (own_tmp + path.removeprefix("/tmp") for path in mounted)
        self._mount_points = {point: _identity(point) for point in points}

    def is_outdated(self) -> bool:
        if self._mount_points and any(_identity(point) != was for point, was in self._mount_points.items()):
            return True
        return bool(self.cover and self.cover.is_outdated())

    def admits(self, proxy_port: int, client: tuple[str, int]) -> bool:
        return self.marks is None or self.marks.use_up("client", proxy_client(proxy_port, *client))

    def read_report(self) -> Report:
        report = super().read_report()
        if report.refusals and not self.sees_reads:
            # Tools try ~/.netrc and the like in passing. It counts if the command named it, or complains of it.
            hidden = {path for _, path in report.refusals if self.survey.table.access(path) in (HIDDEN, DENY)}
            kept = [(how, path) for how, path in report.refusals if how != operations.READ or path not in hidden]
            report = report._replace(refusals=kept)
        if report.finished and self.survey.is_stale():
            self.reusable = False
            return report._replace(appeared=self.survey.names_that_appeared())
        return report

    def follow(self, now: Survey, keeper: KeeperLink) -> bool:
        """Guard what the host has made or replaced. False if that cannot be done while the command runs."""
        table, granted = self.survey.table, self.survey.policy.granted

        def is_its_own(path: str) -> bool:
            """What a command makes inside a path that it was granted is its own affair until it ends."""
            return table.can_write(path) and any(is_within(path, grant) for grant in granted)

        self.guarded_for = now
        if self.cover:
            protected = (path for path, access in now.table.rules.items() if access == READ and not is_its_own(path))
            return not (self.cover.exposes(now) or any(map(table.can_write, protected)))
        masks = [
            (kind, path, source)
            for kind, path, source in lay_out(now, now.table.rules, {}).steps
            if kind in (mounts.MASK, mounts.EMPTY, mounts.READ_ONLY)
            and not (path in ("/", "/dev", "/proc") or is_its_own(path))
        ]
        return bool(keeper.ask("mask_again", masks, self._pid))

    def kill(self) -> None:
        try:
            kernel.call("pidfd_send_signal", self._descriptors[0], SIGKILL, None, 0)
        except ProcessLookupError:
            pass

    def destroy(self) -> None:
        with self.lock:
            self.destroyed = True
            # It ends its command before it exits. A namespace goes down with its PID 1 in any case.
            self.channel.hang_up()
            if self._running:
                gone = select.poll()
                gone.register(self._descriptors[0], select.POLLIN)
                if not self.cover:
                    self.kill()
                gone.poll(_MILLISECONDS_TO_DIE)
            self.kill()
            self.channel.close()
            if self.marks:
                self.marks.close()
            for descriptor in self._descriptors:
                os.close(descriptor)


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns
