"""Running the profiler's programs, each test in a directory and with a cache of its own."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("KITTENS_BUILD_DIR", Path(__file__).parents[2] / "build")).resolve()
GPU, SIM = "kittens-profiler", "kittens-profiler-sim"
FAILURE, MISUSE = 1, 2


class ProgramTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.home = Path(directory.name)
        # With nothing on PATH, a program that started nvcc or nvidia-smi would fail.
        self.environment = {**os.environ, "XDG_CACHE_HOME": str(self.home), "PATH": str(self.home)}

    def start(self, program: str, arguments: str) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [str(BUILD / "bin" / program), *arguments.split()],
            cwd=self.home,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        )

    def finish(self, process: "subprocess.Popen[str]", status: int = 0) -> str:
        """Returns the standard output, and keeps the standard error in `errors`."""
        output, self.errors = process.communicate()
        self.assertEqual(process.returncode, status, output + self.errors)
        return output

    def text(self, program: str, arguments: str, status: int = 0) -> str:
        return self.finish(self.start(program, arguments), status)

    def rows(self, program: str, arguments: str, status: int = 0) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = json.loads(self.text(program, arguments + " --format json", status))
        return rows

    def refuses(self, program: str, arguments: str, *phrases: str) -> None:
        self.assertEqual(self.text(program, arguments, MISUSE), "")
        for phrase in phrases:
            self.assertIn(phrase, self.errors)

    def cache_entries(self) -> list[Path]:
        return sorted((self.home / "kittens").iterdir())

    def check_survives_faults(self, program: str) -> None:
        rows = self.rows(program, "run --all --timeout 2 --rows 5000", FAILURE)
        self.assertEqual([row["status"] for row in rows], ["ok"] + 6 * ["failed"] + ["ok"])
        self.assertEqual([row["us"] is not None for row in rows], [True] + 6 * [False] + [True])
        self.assertIn("at [0][0] is", rows[1]["note"])
        self.assertIn("row 4999 that is NaN or was not written", rows[2]["note"])
        self.assertRegex(rows[3]["note"], "illegal memory access|Segmentation fault")
        self.assertIn('=refused, "by name"\n', rows[4]["note"])
        self.assertIn("did not end in 2 s", rows[5]["note"])
        self.assertRegex(rows[6]["note"], "launched nothing|was not written")
