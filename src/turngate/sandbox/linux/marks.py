"""What a session's commands have made, recorded where all of its cells can look and no command can."""

import os


class Marks:
    def __init__(self, folder: str) -> None:
        self._folder = os.open(folder, os.O_PATH)

    def add(self, kind: str, identity: object) -> None:
        try:
            os.mkdir(f"{kind}-{identity}", dir_fd=self._folder)
        except FileExistsError:
            pass

    def use_up(self, kind: str, identity: object) -> bool:
        try:
            os.rmdir(f"{kind}-{identity}", dir_fd=self._folder)
        except FileNotFoundError:
            return False
        return True

    def close(self) -> None:
        os.close(self._folder)

    def has(self, kind: str, identity: object) -> bool:
        return os.access(f"{kind}-{identity}", os.F_OK, dir_fd=self._folder)


def inode(status: os.stat_result) -> str:
    return f"{status.st_dev}-{status.st_ino}"


def proxy_client(proxy_port: int | None, host: str, port: int) -> str:
    return f"{proxy_port}-{host.removeprefix('::ffff:')}-{port}"
