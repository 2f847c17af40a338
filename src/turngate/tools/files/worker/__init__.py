"""What runs inside the sandbox. These modules import only each other, and what a `Command.python_file` may."""
