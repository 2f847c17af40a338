"""The host's side of the Linux sandbox."""

from __future__ import annotations

import os
import select
from _signal import SIGKILL, pidfd_send_signal
from _thread import allocate_lock
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any

from turngate.errors import SandboxError
from turngate.policy.access import CACHE, GIT, PRIVATE, WRITE
from turngate.policy.paths import is_within, name_of
from turngate.sandbox import scratch
from turngate.sandbox.cells import Cell, Pool
from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.interface import Command, Confinement, Places, Process, Report
from turngate.sandbox.linux import mounts
from turngate.sandbox.linux.keeper_link import KeeperLink, read_answer
from turngate.sandbox.linux.layout import lay_out
from turngate.sandbox.survey import Survey, Surveys

if TYPE_CHECKING:
    from turngate.sandbox.publish import PublishedPorts

_BUILD_TRIES = 3
_SECONDS_TO_DIE = 5


class NamespaceCell(Cell):
    survey: Survey

    def __init__(self, channel: Channel, key: Hashable, pool: Pool, survey: Survey, descriptors: Sequence[int]) -> None:
        super().__init__(channel, key, pool)
        self.survey = self.masked_for = survey
        self.pid = 0
        _, self.proxy_socket, self.lookup_socket = (*descriptors, None, None)[:3]
        self._descriptors = descriptors
        self.lock = allocate_lock()
        self.destroyed = False

    def read_report(self) -> Report:
        report = super().read_report()
        if report.finished and self.survey.is_stale():
            self.reusable = False
            return report._replace(appeared=self.survey.names_that_appeared())
        return report

    def kill(self) -> None:
        try:
            pidfd_send_signal(self._descriptors[0], SIGKILL)
        except ProcessLookupError:
            pass

    def destroy(self) -> None:
        with self.lock:
            self.destroyed = True
            self.kill()
            # PID 1 is the last of its namespace to go.
            gone = select.poll()
            gone.register(self._descriptors[0], select.POLLIN)
            gone.poll(_SECONDS_TO_DIE * 1000 if self._running else 0)
            self.channel.close()
            for descriptor in self._descriptors:
                os.close(descriptor)


class NamespaceBackend:
    name = "namespaces"

    def __init__(self, variables: Mapping[str, str], places: Places) -> None:
        self._variables = variables
        self._places = places
        self._state = scratch.usable_state_folder(places.state_folders)
        self._session = f"{self._state}/sessions/{os.urandom(8).hex()}"
        self._surveys = Surveys(places.home)
        self._pool = Pool()
        self._lock = allocate_lock()
        self._keeper = KeeperLink(self._session)
        self._slots: dict[str, tuple[str, int]] = {}

    def spawn(self, confinement: Confinement, command: Command, streams: Sequence[int]) -> Process:
        if not confinement.publish or confinement.network.unrestricted:
            return self._spawn(confinement, command, streams)
        let_go = self._published.hold(confinement.publish)
        try:
            cell = self._spawn(confinement, command, streams)
        except BaseException:
            let_go()
            raise
        cell.on_release = let_go
        return cell

    @cached_property
    def _published(self) -> PublishedPorts:
        from turngate.sandbox.publish import PublishedPorts

        return PublishedPorts(self._keeper.make_socket)

    def _spawn(self, confinement: Confinement, command: Command, streams: Sequence[int]) -> Cell:
        sockets, endpoints = _routes(confinement.connect, confinement.network.allow, confinement.network.open)
        for tries_left in reversed(range(_BUILD_TRIES)):
            survey = self._surveys.of(confinement.files)
            sees_reads = command.explain and _names_any(command.argv, survey.hidden_names)
            key = (survey, confinement.workspace, confinement.network.unrestricted, sees_reads)
            try:
                cell = self._pool.run(
                    key,
                    partial(self._build, key, confinement, survey, sees_reads, command.limits.processes),
                    lambda cell: cell.run(
                        command, streams, sockets=sockets, endpoints=endpoints, ports=confinement.publish
                    ),
                )
            except SandboxError:
                if not (tries_left and survey.is_stale()):  # Else the disk changed under the build.
                    raise
            else:
                if survey.stale:
                    self._mask_again()
                return cell
        raise AssertionError

    def close(self, *, wait: bool) -> None:
        self._surveys.close()
        self._pool.close()
        self._keeper.close(wait=wait)
        for _, lock in self._slots.values():
            os.close(lock)

    def _build(
        self, key: Hashable, confinement: Confinement, survey: Survey, sees_reads: bool, processes: int | None
    ) -> Cell:
        survey.on_stale = self._mask_again
        self._pool.discard_idle(lambda cell: cell.survey is None or cell.survey.stale)
        ours, theirs = Channel.pair()
        try:
            try:
                plan = {**self._plan(confinement, survey, sees_reads), "processes": processes}
                pid = self._keeper.ask("build_cell", plan, descriptor=theirs.fileno())
            finally:
                theirs.close()
            _, descriptors = read_answer(ours)
        except BaseException:
            ours.close()
            raise
        cell = NamespaceCell(ours, key, self._pool, survey, descriptors)
        cell.sees_reads, cell.pid = sees_reads, pid
        if survey.is_stale():
            cell.destroy()
            raise SandboxError("the sandbox could not be built, as the paths that it guards keep changing")
        return cell

    def _plan(self, confinement: Confinement, survey: Survey, sees_reads: bool) -> dict[str, Any]:
        rules = {path: access for path, access in survey.table.rules.items() if path not in survey.matches}
        variables = dict(self._variables)
        own = {"/dev/shm": f"{self._session}/memory/shm"}
        if rules.get("/tmp") == PRIVATE:
            own["/tmp"] = f"{self._session}/tmp"
            variables.update({name: "/tmp" for name in ("TMPDIR", "TMP", "TEMP") if name in variables})
        if os.geteuid() == 0:
            # As root, tar restores owners, and no other user exists here.
            variables["TAR_OPTIONS"] = f"--no-same-owner {variables.get('TAR_OPTIONS', '')}".strip()
        slot = self._cache_slot(confinement.workspace) if CACHE in rules.values() else ""
        for path, variable in self._places.cache_variables.items():
            if rules.get(path) == CACHE and not survey.is_folder(path):
                # There is nothing to mount on, and making it would litter the home folder.
                del rules[path]
                if variable:
                    own[f"{slot}/own"], rules[f"{slot}/own"] = f"{slot}/own", CACHE
                    variables[variable] = f"{slot}/own/{name_of(path).lstrip('.')}"
                    os.makedirs(variables[variable], exist_ok=True)
        steps, pins, special_files = lay_out(survey, own)
        granted = [path for path in confinement.files.granted if rules.get(path) in (WRITE, GIT)]
        return {
            "steps": [
                (kind, path, f"{slot}/{scratch.folder_name(path)}" if kind == mounts.OVERLAY else source)
                for kind, path, source in steps
            ],
            "pins": pins,
            "special_files": special_files,
            "rules": rules,
            "globs": survey.table.globs,
            "granted": granted,
            "own_tmp": own.get("/tmp"),
            "variables": variables,
            "open_network": confinement.network.unrestricted,
            "sees_reads": sees_reads,
            "answers_access": any(
                access == GIT or (access == WRITE and not survey.is_folder(path)) for path, access in rules.items()
            ),
        }

    def _cache_slot(self, workspace: str) -> str:
        with self._lock:
            if workspace not in self._slots:
                self._slots[workspace] = scratch.take_cache_slot(self._state, workspace)
            return self._slots[workspace][0]

    def _mask_again(self) -> None:
        """Something changed on the host under running commands. Cover it, or else end them."""
        for cell in self._pool.busy():
            assert isinstance(cell, NamespaceCell)
            with cell.lock:
                if cell.destroyed or not cell.masked_for.stale:
                    continue
                cell.reusable = masked = False
                try:
                    survey = cell.masked_for = self._surveys.of(cell.survey.policy)
                    survey.on_stale = self._mask_again
                    masked = self._keeper.ask("mask_again", _new_masks(cell.survey, survey), cell.pid)
                except (SandboxError, OSError):
                    pass
                if not masked:
                    cell.kill()


def _names_any(argv: Sequence[str], names: Sequence[str]) -> bool:
    text = " ".join(argv) if names else ""
    return any(name in text for name in names)


def _new_masks(built_from: Survey, now: Survey) -> list[tuple[str, str, str]]:
    """What a command makes inside a path that it was granted is its own affair until it ends."""
    granted = built_from.policy.granted
    return [
        (kind, path, source)
        for kind, path, source in lay_out(now, {}).steps
        if kind in (mounts.MASK, mounts.EMPTY, mounts.READ_ONLY)
        and path not in ("/", "/dev", "/proc")
        and not (built_from.table.can_write(path) and any(is_within(path, grant) for grant in granted))
    ]


@lru_cache(maxsize=64)
def _routes(
    connect: tuple[str, ...], allow: tuple[str, ...], is_open: bool
) -> tuple[tuple[str, ...], tuple[tuple[str | None, int | None], ...]]:
    """The granted sockets, and the literal addresses whose connections the listener hands to the proxy."""
    from turngate.policy.hosts import LOOPBACK, is_address, split_endpoint

    endpoints: list[tuple[str | None, int | None]] = [(None, None)] if is_open else []
    for entry in (*connect, *allow):
        if "*" in entry or "?" in entry:
            if not any(map(str.isalpha, entry)):  # Such a pattern can match an address.
                endpoints.append((None, None))
        elif not entry.startswith("/"):
            host, port = split_endpoint(entry)
            endpoints += [(name, port) for name in (LOOPBACK if host in LOOPBACK else [host]) if is_address(name)]
    return tuple(entry for entry in connect if entry.startswith("/")), tuple(endpoints)
