"""What one client may ask of the server. docs/wire.md states each figure."""

LINE_BYTES = 32 << 20
INPUT_DEPTH = 64
RUNNING_REQUESTS = 128
RUNNING_BYTES = 128 << 20
"""The sum of the running requests' sizes."""
SMALL_BYTES = 64 << 10
"""A request this small is not refused for the size of others."""
THREADS = 256

OUTPUT_BACKLOG_BYTES = 1 << 20
"""With this much unread, commands' output waits."""
BACKLOG_BYTES = 8 << 20
"""With this much unread, everything waits. Until then a client that lags can still answer, interrupt and terminate."""
