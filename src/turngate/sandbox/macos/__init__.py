"""The macOS back end: each command runs under `sandbox-exec`, with a Seatbelt profile written for it."""
