"""benchmarks/run.py on results that were stored."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
H100 = "NVIDIA H100 80GB HBM3"
# Its recorded peers are cuBLAS at 21.22 us and DeepGEMM at 19.85, each with an error of 0.00166.
ROW = dict(suite="bf16", shape="16x6144x4096", us=dict(ours=20, cublas=25), error=dict(ours=0.0017, cublas=0.0017))


class Report(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.out = Path(folder.name)

    def load(self, path):
        command = [sys.executable, "-B", ROOT / "benchmarks/run.py", "--load", path, "--out", self.out]
        return subprocess.run(command, capture_output=True, text=True)

    def report(self, row=ROW, card=H100, version=1):
        (self.out / "in.json").write_text(json.dumps(dict(version=version, card=card, torch="2", rows=[row])))
        return self.load(self.out / "in.json")

    def page(self):
        return (self.out / "benchmarks.md").read_text()

    def test_an_absent_peer_counts_with_its_recorded_time_and_is_marked(self):
        self.assertEqual(self.report().returncode, 0)
        self.assertIn("| 16x6144x4096 | 20.0 | 19.9 DeepGEMM† | 0.99 |", self.page())

    def test_recorded_times_do_not_count_on_another_card_or_under_load(self):
        self.report(card="NVIDIA H200")
        self.assertIn("| 20.0 | 25.0 cuBLAS | 1.25 |", self.page())
        self.report(ROW | dict(sustained_us=dict(ours=30, cublas=33)))
        self.assertIn("| `bf16` | BF16 GEMM | cuBLAS | 1.100 | 1.100 |", self.page())

    def test_a_wrong_result_fails_the_run(self):
        for error in (0.003, float("nan")):
            result = self.report(ROW | dict(error=dict(ours=error)))
            self.assertEqual(result.returncode, 1)
            self.assertIn("bf16 16x6144x4096: our error", result.stderr)

    def test_another_version_is_named(self):
        self.assertIn("its version is 2; this script reads results of version 1", self.report(version=2).stderr)

    def test_the_manual_is_what_its_stored_run_gives(self):
        self.assertEqual(self.load(ROOT / "docs/results.json").returncode, 0)
        for name in ("benchmarks.md", "speed.svg"):
            self.assertEqual((self.out / name).read_text(), (ROOT / "docs" / name).read_text())
