"""What a shell script would run, and what the rules say about it."""
