"""Commands and callables that see a tool call before and after it runs."""
