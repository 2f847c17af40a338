"""Layers of configuration, trust, and saved answers."""
