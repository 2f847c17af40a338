"""The JSON-RPC server that speaks the wire of `codex app-server`."""
