"""The audit trail: one line per call, written from the event stream."""
