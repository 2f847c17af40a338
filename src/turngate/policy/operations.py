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
