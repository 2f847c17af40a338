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
FIFO = "fifo"  # One that the host made.
READ = "read"
UNIX_SOCKET = "socket"
TCP = "tcp"
UDP = "udp"
PROXY = "proxy"

CONNECTIONS = (UNIX_SOCKET, TCP, UDP, PROXY)
