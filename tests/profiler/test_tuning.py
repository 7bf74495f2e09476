"""tune, and the file that it writes for load_tuning."""

import csv
import ctypes
import subprocess
import sys
from pathlib import Path

from programs import BUILD, FAILURE, SIM, ProgramTest

GEMM = "gemm --m 8 --n 256 --k 256"
ATTENTION = "attn --batch 1 --heads 1 --queries 16 --dim 64"
KIND = "gemm a=e4m3 b=e4m3 d=bf16 summing=block layout=nt grouping=batch"
LINE = f"{KIND} : groups=1 m=8 n=256 k=256 : tile_m=128 tile_n=256 stages=4 cluster=2 split=1"
FILES = Path(__file__).with_name("tuning_files")
LOAD = """import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
library.kittens_last_error.restype = ctypes.c_char_p
print(library.kittens_load_tuning(sys.argv[2].encode()), library.kittens_last_error().decode())"""


class Tuning(ProgramTest):
    def choice(self, arguments):
        (row,) = self.rows(SIM, "run " + arguments)
        return {name: row[name] for name in row if name.startswith(("tile_", "stages", "cluster", "split"))}

    def test_finds_the_fastest_and_the_default_gap(self):
        self.environment["KITTENS_SIM_SMS"] = "2"
        (best,) = self.rows(SIM, f"tune {GEMM} --times times.csv --save tuned.txt")
        self.assertIn("geometric mean over 1 shape", self.errors)
        with open(self.home / "times.csv") as file:
            trials = list(csv.DictReader(file))
        self.assertEqual(len(trials), len(self.rows(SIM, f"list {GEMM} --prebuilt --split 1,2")))
        self.assertEqual(best["us"], min(float(trial["us"]) for trial in trials if trial["us"]))
        self.assertAlmostEqual(best["default_gap"], best["default_us"] / best["us"] - 1)
        self.assertTrue((self.home / "tuned.txt").read_text().startswith("kittens-tuning 2\n"))
        self.assertLessEqual(self.choice(f"{GEMM} --tuning tuned.txt").items(), best.items())

    def test_the_cost_model_is_refitted_to_the_times(self):
        self.rows(SIM, f"tune {GEMM} --cluster 1 --split 1 --times times.csv")
        self.assertRegex(
            self.text("fit_gemm_cost_sim", "times.csv"), r"in order:( [0-9.e+-]+){20,}\ntimes.csv, 1 shape"
        )
        self.refuses("fit_gemm_cost_sim", "absent.csv", "cannot read absent.csv")

    def test_latent_attention_follows_the_file(self):
        shape = "mla --batch 1 --keys 20 --heads 128"
        self.rows(SIM, f"tune {shape} --save tuned.txt")
        saved = (self.home / "tuned.txt").read_text().rstrip()
        for cluster in (1, 2):
            (self.home / "tuned.txt").write_text(f"{saved[:-1]}{cluster}\n")
            self.assertEqual(self.choice(f"{shape} --tuning tuned.txt"), {"cluster": cluster})

    def test_a_failure_does_not_end_the_search(self):
        (best,) = self.rows("faulty_sim", "tune --fault 1,3,7", FAILURE)
        self.assertIn(best["fault"], (0, 7))
        self.assertEqual(self.errors.count("failed: "), 2)

    def test_a_line_applies_to_its_shape_alone(self):
        tuned = {"tile_m": 128, "tile_n": 256, "stages": 4, "cluster": 2, "split": 1}
        self.assertNotEqual(self.choice(GEMM), tuned)
        for text in (
            f"kittens-tuning 1\n{LINE}",
            f"\ufeff# mine\r\nkittens-tuning  1\r\n\r\n\t{LINE} # fast\r\n",
            f"kittens-tuning 2\r# line ends of CR alone\r{LINE}\r",
        ):
            (self.home / "tuned.txt").write_bytes(text.encode())
            self.assertEqual(self.choice(f"{GEMM} --tuning tuned.txt"), tuned)
        self.assertNotEqual(self.choice("gemm --m 9 --n 256 --k 256 --tuning tuned.txt"), tuned)

    def test_attention_takes_its_line(self):
        self.text(SIM, f"tune {ATTENTION} --tile-dim 64 --save tuned.txt")
        key = (self.home / "tuned.txt").read_text().rsplit(":", 1)[0]
        usual = self.choice(ATTENTION)
        other = next(row for row in self.rows(SIM, f"list {ATTENTION} --prebuilt") if row["tile_dim"] > 64)
        wanted = {name: other[name] for name in usual}
        (self.home / "tuned.txt").write_text(key + ": " + " ".join(f"{name}={wanted[name]}" for name in wanted))
        self.assertEqual(self.choice(f"{ATTENTION} --tuning tuned.txt"), wanted)

    def test_the_c_interface_loads_or_names_the_fault(self):
        library = ctypes.CDLL(str(BUILD / "libkittens_sim.so"))
        library.kittens_last_error.restype = ctypes.c_char_p
        path = self.home / "tuned.txt"

        def load(contents):
            path.write_bytes(contents)
            return library.kittens_load_tuning(bytes(path)), library.kittens_last_error().decode()

        good = f"kittens-tuning 1\n{LINE}\n"
        self.assertEqual(load(good.encode()), (0, ""))
        self.assertEqual(library.kittens_load_tuning(None), 0)
        for contents, cause in (
            (b"", 'this library reads "kittens-tuning 1"'),
            (good.replace("tuning 1", "tuning 3").encode(), 'starts with "kittens-tuning 3"'),
            (good.encode("utf-16"), "UTF-16"),
            (good.replace("stages=4", "stages=9").encode(), "line 2, names no kernel: the stages need too much"),
            (good.replace("stages=4", "stages=99999").encode(), "stages= and a number from 0 to 4096"),
            (good.replace("=block", "=blocks").encode(), "one of direct, promoted, block, fine"),
            (good.replace("\n", "\r").replace("n=256", "n=").encode(), "line 2"),
            (good.replace("m=8", "m=-8").encode(), "line 2"),
            (good.replace("m=8", "m=8x").encode(), "line 2"),
            (good.replace("=batch", "=masked").encode(), "line 2"),
            (good[:-20].encode(), "line 2"),
        ):
            code, message = load(contents)
            self.assertEqual(code, 1)
            self.assertIn(cause, message)
        for unreadable in (self.home, self.home / "absent"):
            self.assertEqual(library.kittens_load_tuning(bytes(unreadable)), 1)
            self.assertIn(b"cannot read", library.kittens_last_error())

    def load(self, library, path):
        command = [sys.executable, "-c", LOAD, BUILD / library, path]
        return subprocess.check_output(command, text=True, env=self.environment).strip()

    def test_a_file_of_each_version_loads(self):
        paths = sorted(FILES.iterdir())
        self.assertEqual([path.name for path in paths], ["version_1.txt", "version_2.txt"])
        for path in paths:
            self.assertEqual(self.load("libkittens_sim.so", path), "0")

    def test_without_nvrtc_only_a_version_2_file_that_needs_it_is_refused(self):
        for major in range(12, 20):
            (self.home / f"libnvrtc.so.{major}").touch()
        self.environment["LD_LIBRARY_PATH"] = str(self.home)
        self.assertEqual(self.load("libkittens.so", FILES / "version_1.txt"), "0")
        self.assertRegex(self.load("libkittens.so", FILES / "version_2.txt"), "^3 NVRTC: .*libnvrtc")

    def test_a_bad_place_to_save_is_refused_at_once(self):
        self.refuses(SIM, f"tune {GEMM} --save absent/tuned.txt", "--save: cannot write")
