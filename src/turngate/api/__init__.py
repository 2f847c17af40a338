"""The sessions that programs use: the gate, fitted with the built-in tools."""
