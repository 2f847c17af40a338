"""What one client may ask of the server. docs/mcp.md states each figure."""

LINE_BYTES = 64 << 20

OPEN_REQUESTS = 128
"""Tool calls, and apart from them other requests. Each counts until its reply has been written."""
OPEN_BYTES = 128 << 20
"""The sum of their sizes, and apart from it that of the calls which wait on a ticket."""
SMALL_BYTES = 64 << 10
"""A request this small does not suffer for the size of others."""

TICKETS = 64
