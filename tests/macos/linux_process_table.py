"""The macOS helper on Linux: no orphan comes back to it, and a variable stands in for the profile's mark."""

import os

from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.helper.meter import all_processes
from turngate.sandbox.macos.supervisor import serve


class LinuxProcessTable:
    def parents(self):
        self.rows = {pid: row for pid, row in all_processes().items() if row[0] != b"Z"}
        return {pid: int(row[1]) for pid, row in self.rows.items()}

    def usage(self, pid):
        row = self.rows[pid]
        seconds = sum(map(int, row[11:15])) / os.sysconf("SC_CLK_TCK")
        return seconds, int(row[17]), int(row[21]) * os.sysconf("SC_PAGE_SIZE")

    def is_marked(self, pid, marker):
        try:
            with open(f"/proc/{pid}/environ", "rb") as file:
                return f"MARK={marker}".encode() in file.read().split(b"\0")
        except OSError:
            return False


if __name__ == "__main__":
    import sys

    serve(Channel.adopt(int(sys.argv[1])), LinuxProcessTable())
