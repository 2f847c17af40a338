"""Reading and changing files from inside the sandbox, and the tools `read_file` and `write_file`."""
