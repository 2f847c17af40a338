"""The permission runtime for coding agents."""
