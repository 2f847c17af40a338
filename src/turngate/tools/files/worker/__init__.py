"""What runs inside the sandbox. It imports only its own modules, `_thread`, and what a `Command.python_file` may."""
