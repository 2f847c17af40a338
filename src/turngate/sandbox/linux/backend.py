"""The host's side of the Linux sandbox. It tries for the strongest kind of cell, and settles for what it gets."""

import os
from _thread import allocate_lock
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING

from turngate.errors import SandboxError
from turngate.sandbox import scratch
from turngate.sandbox.cells import Cell, Pool
from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.interface import Command, Confinement, Places, Process
from turngate.sandbox.linux import features, mounts
from turngate.sandbox.linux.features import Lacking, lacking
from turngate.sandbox.linux.host_cell import LinuxCell
from turngate.sandbox.linux.keeper_link import KeeperLink, read_answer
from turngate.sandbox.linux.marks import Marks
from turngate.sandbox.linux.plan import Planner
from turngate.sandbox.survey import Survey, Surveys

if TYPE_CHECKING:
    from turngate.sandbox.publish import PublishedPorts

# Other sandboxes make and remove names such as /tmp/.git for every command, so a build can lose several races.
_BUILD_TRIES = 25
# After so many in a row, a change during the build is treated like one under a running command.
_MOST_BUILDS_LOST = 3


class LinuxBackend:
    def __init__(self, variables: Mapping[str, str], places: Places) -> None:
        if os.environ.get(features.INSIDE_VARIABLE):
            raise Lacking("listener", "another sandbox has this process tree's one seccomp listener")
        self._variables = variables
        self._places = places
        self._state = scratch.usable_state_folder(places.state_folders)
        self._surveys = Surveys(places.home)
        self._pool = Pool()
        self._lock = allocate_lock()
        self._slots: dict[str, tuple[str, int]] = {}
        self._shown_in_tmp: dict[str, str] = {}
        """Each path of the host's /tmp that has had a mount point, and the folder that holds the session's."""
        self._has_built = False
        self._builds_lost = 0
        self._keeper = self._new_keeper()

    @property
    def name(self) -> str:
        return "namespaces" if self._keeper.with_namespaces else "landlock"

    def shortfalls(self) -> Sequence[tuple[str, str]]:
        return features.shortfalls()

    def spawn(self, confinement: Confinement, command: Command, streams: Sequence[int]) -> Process:
        if self._shown_in_tmp:
            self._free_names_in_tmp()
        tries_left = _BUILD_TRIES
        while True:
            keeper = self._keeper
            survey = self._surveys.of(confinement.files)
            try:
                return self._spawn_published(confinement, command, streams, survey, keeper)
            except Lacking as lack:
                self._do_without(lack, keeper)
            except SandboxError as error:
                tries_left -= 1
                # Else the disk changed under the build, or another thread found out what this machine lacks.
                if not (tries_left and (survey.is_stale() or keeper is not self._keeper)):
                    is_nested = not self._has_built and features.is_filtered()
                    raise (SandboxError(f"{error}; {features.WAY_AROUND}") if is_nested else error) from None

    def close(self, *, wait: bool) -> None:
        self._surveys.close()
        self._pool.close()
        # A container's first process often reaps nothing, so a keeper left to it would stay a zombie.
        self._keeper.close(wait=wait or features.in_container())
        for _, lock in self._slots.values():
            os.close(lock)

    def _new_keeper(self) -> KeeperLink:
        with_namespaces = "namespaces" not in lacking
        # With no /tmp to mount it on, its path is part of every socket's, and those have only 107 bytes.
        state = self._state if with_namespaces else scratch.usable_state_folder(self._places.state_folders[::-1])
        return KeeperLink(f"{state}/sessions/{os.urandom(6).hex()}", with_namespaces=with_namespaces)

    def _do_without(self, lack: Lacking, keeper: KeeperLink) -> None:
        with self._lock:
            if lack.feature.startswith("overlay:"):
                lacking[lack.feature] = lack.cause
            # Once namespaces have worked, a failure is a fault to report, and no reason to settle for less.
            elif lack.feature != "namespaces" or (self._has_built and keeper is self._keeper):
                raise lack
            elif keeper is self._keeper:
                lacking[lack.feature] = lack.cause
                self._keeper = self._new_keeper()
                keeper.close(wait=True)

    @cached_property
    def _published(self) -> PublishedPorts:
        from turngate.sandbox.publish import PublishedPorts

        return PublishedPorts(self._keeper.make_socket)

    def _spawn_published(
        self, confinement: Confinement, command: Command, streams: Sequence[int], survey: Survey, keeper: KeeperLink
    ) -> Cell:
        # In the host's own network, a server is published as it is.
        if not (confinement.publish and keeper.with_namespaces) or confinement.network.unrestricted:
            return self._spawn(confinement, command, streams, survey, keeper)
        let_go = self._published.hold(confinement.publish)
        try:
            cell = self._spawn(confinement, command, streams, survey, keeper)
        except BaseException:
            let_go()
            raise
        cell.on_release = let_go
        return cell

    def _spawn(
        self, confinement: Confinement, command: Command, streams: Sequence[int], survey: Survey, keeper: KeeperLink
    ) -> Cell:
        sockets, endpoints = _routes(confinement.connect, confinement.network.allow, confinement.network.open)
        # Seeing reads slows them, so a cell that has the choice does it only for a command that names a hidden path.
        names_hidden = command.explain and _names_any(command.argv, survey.hidden_names)
        sees_reads = names_hidden or not keeper.with_namespaces
        key = (survey, confinement.workspace, confinement.network.unrestricted, sees_reads)
        cell = self._pool.run(
            key,
            partial(
                self._build, key, confinement, survey, keeper, sees_reads=sees_reads, processes=command.limits.processes
            ),
            lambda cell: cell.run(command, streams, sockets=sockets, endpoints=endpoints, ports=confinement.publish),
        )
        cell.sees_reads = names_hidden
        if survey.stale:
            self._follow_changes()
        return cell

    def _build(
        self,
        key: Hashable,
        confinement: Confinement,
        survey: Survey,
        keeper: KeeperLink,
        *,
        sees_reads: bool,
        processes: int | None,
    ) -> Cell:
        survey.on_stale = self._follow_changes
        self._pool.discard_idle(lambda cell: cell.survey is None or cell.survey.stale)
        take_slot = partial(self._cache_slot, confinement.workspace)
        planner = Planner(confinement, survey, self._variables, self._places, keeper.session_folder, take_slot)
        if keeper.with_namespaces:
            plan, cover = planner.with_namespaces(), None
        else:
            keeper.start()  # Its folders must be there before the rules are drawn up.
            plan, cover = planner.without_namespaces()
        ours, theirs = Channel.pair()
        try:
            try:
                plan |= {"sees_reads": sees_reads, "processes": processes}
                pid = keeper.ask("build_cell", plan, descriptor=theirs.fileno())
            finally:
                theirs.close()
            cell = LinuxCell(ours, key, self._pool, survey, pid, read_answer(ours)[1])
        except BaseException:
            ours.close()
            raise
        cell.cover, self._has_built = cover, True
        if cover:
            cell.marks = Marks(f"{keeper.session_folder}/memory/marks")
        elif own_tmp := plan["stores"].get("/tmp"):
            shown = [path for _, path, _ in plan["steps"] if path.startswith("/tmp/")]
            cell.shares_tmp(own_tmp, shown)
            for path in set(shown).difference(survey.policy.roots):
                if mounts.is_bare_mount_point(own_tmp + path.removeprefix("/tmp")):
                    self._shown_in_tmp[path] = own_tmp
        self._builds_lost = lost = self._builds_lost + 1 if survey.is_stale() else 0
        if lost and not (lost > _MOST_BUILDS_LOST and self._guard_again(cell)):
            cell.destroy()
            raise SandboxError("the sandbox could not be built, as the paths that it guards keep changing")
        return cell

    def _free_names_in_tmp(self) -> None:
        """A mount point keeps its name closed, and once the host's file has gone no grant could open it."""
        for path in sorted(self._shown_in_tmp.copy(), reverse=True):
            if not os.path.lexists(path) and (own_tmp := self._shown_in_tmp.pop(path, None)):
                mounts.remove_bare_mount_point(own_tmp, path.removeprefix("/tmp"))

    def _cache_slot(self, workspace: str) -> str:
        with self._lock:
            if workspace in self._slots and not os.path.isdir(self._slots[workspace][0]):
                os.close(self._slots.pop(workspace)[1])
            if workspace not in self._slots:
                self._slots[workspace] = scratch.take_cache_slot(self._state, workspace)
            return self._slots[workspace][0]

    def _follow_changes(self) -> None:
        """Something changed on the host under running commands. Guard it, or else end them."""
        for cell in self._pool.busy():
            assert isinstance(cell, LinuxCell)
            with cell.lock:
                if not cell.destroyed and cell.guarded_for.stale and not self._guard_again(cell):
                    cell.why_lost = "the host changed a path that the sandbox guards"
                    cell.kill()

    def _guard_again(self, cell: LinuxCell) -> bool:
        cell.reusable = False
        try:
            survey = self._surveys.of(cell.survey.policy)
            survey.on_stale = self._follow_changes
            return cell.follow(survey, self._keeper)
        except SandboxError, OSError:
            return False


def _names_any(argv: Sequence[str], names: Sequence[str]) -> bool:
    text = " ".join(argv) if names else ""
    return any(name in text for name in names)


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
