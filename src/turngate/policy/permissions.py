"""A grant: what one attempt, turn or session may do beyond its profile."""

from posixpath import normpath
from typing import Any

from turngate.policy.paths import is_within
from turngate.policy.value import Value


class Permissions(Value):
    """Treated as a value: no code changes one in place. Paths are absolute and hold no symlink."""

    __slots__ = __match_args__ = ("read", "write", "connect", "publish", "network")

    def __init__(
        self,
        read: list[str] | None = None,
        write: list[str] | None = None,
        connect: list[str] | None = None,
        publish: list[int] | None = None,
        network: bool = False,
    ) -> None:
        self.read = [] if read is None else read
        self.write = [] if write is None else write
        """Folders, files or devices. A git folder here is the git grant, which leaves hooks and config closed."""
        self.connect = [] if connect is None else connect
        """A Unix socket's path, `host:port`, or `host` for any port."""
        self.publish = [] if publish is None else publish
        """Ports of the sandbox's loopback that the host's loopback may reach."""
        self.network = network
        """The whole network."""

    def __bool__(self) -> bool:
        return bool(self.read or self.write or self.connect or self.publish or self.network)

    def __or__(self, other: Permissions) -> Permissions:
        """Both grants. A path stays beside its parent, since it may open a name that the parent leaves closed."""
        if not (self and other):
            return self or other
        return Permissions(
            sorted({*self.read, *other.read}),
            sorted({*self.write, *other.write}),
            sorted({*self.connect, *other.connect}),
            sorted({*self.publish, *other.publish}),
            self.network or other.network,
        )

    def __sub__(self, other: Permissions) -> Permissions:
        """What is named here and not there."""
        kinds = zip(self.key()[:-1], other.key()[:-1], strict=True)
        read, write, connect, publish = ([item for item in ours if item not in theirs] for ours, theirs in kinds)
        return Permissions(read, write, connect, publish, self.network and not other.network)

    def covers(self, other: Permissions) -> bool:
        """Whether everything in `other` is named here too."""
        return not other - self

    def reaches(self, part: Permissions) -> bool:
        """Like `covers`, but a path may also lie below one of ours, and what may be written may be read."""
        paths = ((part.write, self.write), (part.read, [*self.read, *self.write]))
        inside = all(any(is_within(normpath(path), top) for top in ours) for theirs, ours in paths for path in theirs)
        return inside and self.covers(Permissions([], [], part.connect, part.publish, part.network))

    def key(self) -> tuple[Any, ...]:
        return (tuple(self.read), tuple(self.write), tuple(self.connect), tuple(self.publish), self.network)

    def to_dict(self) -> dict[str, Any]:
        """Only the kinds that hold something; `Permissions(**that)` reads it back."""
        kinds = {name: getattr(self, name) for name in self.__slots__}
        return {name: list(value) if isinstance(value, list) else value for name, value in kinds.items() if value}


NO_PERMISSIONS = Permissions()
