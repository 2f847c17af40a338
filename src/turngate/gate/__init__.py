"""The path of one call: hooks, requirement, approval, attempt, retry."""
