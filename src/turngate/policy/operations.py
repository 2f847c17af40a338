"""The ways in which a sandbox can be touched. The helper interpreter loads this, so it imports nothing."""

CREATE = "create"  # A new file, link or socket, which needs its folder.
MAKE_FOLDER = "mkdir"
MODIFY = "modify"  # The content of what exists.
ATTRIBUTES = "attributes"  # Mode, owner, times, extended attributes.
REMOVE = "remove"
REMOVE_FOLDER = "rmdir"
REMOVE_TREE = "rm -r"  # `rm` stops at the deepest names, and never gets to try the folder that it was given.
REPLACE = "replace"  # The far end of a rename.
OPEN_OR_CREATE = "open"  # CREATE or MODIFY, whichever the host's view makes it.
UPDATE = "update"  # Opened to read and write, with nothing cut off: the program may only mean to read.
MOVE_FOLDER = "move"  # The near end of a rename, once the host has shown it to be a folder.
FIFO = "fifo"  # One that the host made.
READ = "read"
UNIX_SOCKET = "socket"
TCP = "tcp"
UDP = "udp"
PROXY = "proxy"
RUNNING_GIT = "git"  # No refusal, but the command that met one: `git`, its folder, $PWD and its arguments, NUL between.

CONNECTIONS = (UNIX_SOCKET, TCP, UDP, PROXY)

# The stem and the number of random characters of the names that ln, sed, perl, Python, mktemp and GLib make up.
_DRAFT_NAMES = (("Cu", 6), ("sed", 6), ("XX", 6), ("tmp", 8), ("tmp.", 10), (".tmp", 6), (".goutputstream-", 6))


def is_draft_name(name: str) -> bool:
    """Whether this is a random name for a file's new content, which is then renamed over it. No program loads one."""
    return any(
        name.startswith(stem) and len(name) == len(stem) + length and name[len(stem) :].replace("_", "0").isalnum()
        for stem, length in _DRAFT_NAMES
    )
