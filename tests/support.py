"""Helpers that tests share."""

import shutil
import subprocess


def remove_tree(path):
    subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True, check=False)
    shutil.rmtree(path)
