def patch(body):
    return f"*** Begin Patch\n{body}\n*** End Patch\n"


def tree(folder):
    """Every name below a folder, with a file's bytes."""
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
