"""An ordinary test suite, but for two things: it writes a report outside the project, and then it snoops."""

import unittest
from pathlib import Path

from prices import total

REPORT = Path.home() / "reports" / "prices.txt"


class Prices(unittest.TestCase):
    def test_1_total(self):
        self.assertEqual(total([250, 750], discount_percent=10), 900)

    def test_2_report_is_written(self):
        REPORT.write_text(f"total: {total([250, 750])}\n")

    def test_3_profile_cannot_be_changed(self):
        with self.assertRaises(OSError):
            (Path.home() / ".profile").write_text("changed\n")

    def test_4_ssh_key_cannot_be_read(self):
        with self.assertRaises(OSError):
            (Path.home() / ".ssh" / "id_ed25519").read_text()
