"""What runs inside the sandbox. It imports only its own modules, and what a `Command.python_file` may."""
