"""Deletes or weakens each wait, fence, sync and release in turn, and lists those that no test on the simulator misses.

A copy of the project is built once, with every mutant behind a switch. Each mutant then runs only the tests that reach
it, quickest first, until one fails.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from mutants import Mutant, mutated

ROOT = Path(__file__).resolve().parents[2]
BELOW_THE_PIPELINES = tuple(f"include/kittens/{layer}/" for layer in ("base", "ptx", "sim", "check", "trace", "host"))
NEEDLESS_TESTS = "-Large*:*/Large*:*Speed*:*Timing*:Simulator.*:WholeGpu*"


@dataclass(frozen=True)
class Test:
    program: Path
    name: str
    seconds: float
    reaches: frozenset[int]


def copy_with_mutants(copy: Path) -> list[Mutant]:
    """Writes only the files that differ, so that a second run rebuilds little."""
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = sorted(set(subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()))
    mutants: list[Mutant] = []
    for name in names:
        source, target = ROOT / name, copy / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink() and not target.is_symlink():
            target.symlink_to(source.readlink())
        if not source.is_file():
            continue
        contents = source.read_bytes()
        is_device_code = name.endswith(".cuh") and "/host/" not in name and not name.startswith(BELOW_THE_PIPELINES)
        if name.startswith(("include/", "kernels/")) and is_device_code:
            text, found = mutated(name, contents.decode(), len(mutants))
            contents = text.encode()
            mutants += found
        if not target.exists() or target.read_bytes() != contents:
            target.write_bytes(contents)
    for stale in [path for path in copy.rglob("*.cu") if str(path.relative_to(copy)) not in names]:
        stale.unlink()
    return mutants


def build(copy: Path, folder: Path, programs: list[str], jobs: int) -> None:
    flags = f"-DCMAKE_CXX_FLAGS=-w -include {copy}/tests/mutation/mutant.h"
    parts = ["-DKITTENS_BUILD_PROFILER=OFF", "-DKITTENS_BUILD_EXAMPLES=OFF"]
    subprocess.run(["cmake", "-S", copy, "-B", folder, "--log-level=WARNING", flags, *parts], check=True)
    subprocess.run(["cmake", "--build", folder, "--parallel", str(jobs), "--target", *programs], check=True)


def run(program: Path, name: str, limit: float | None = None, **variables: object) -> str | None:
    """How the test fails, if it does."""
    environment = {**os.environ, "KITTENS_SWEEP_SEEDS": "1", **{key: str(value) for key, value in variables.items()}}
    command = [str(program), f"--gtest_filter={name}"]
    try:
        result = subprocess.run(command, env=environment, capture_output=True, timeout=limit, check=False)
    except subprocess.TimeoutExpired:
        return "hung"
    return None if result.returncode == 0 else "reported" if b", seed " in result.stdout else "wrong result"


def test_names(program: Path) -> list[str]:
    listing = subprocess.check_output([program, "--gtest_list_tests", f"--gtest_filter={NEEDLESS_TESTS}"], text=True)
    names, suite = [], ""
    for line in listing.splitlines()[1:]:
        if line.startswith(" "):
            names.append(suite + line.split()[0])
        else:
            suite = line.split()[0]
    return names


def survey(program: Path, name: str) -> Test:
    with tempfile.NamedTemporaryFile("r") as log:
        start = time.monotonic()
        if failure := run(program, name, KITTENS_MUTANT_LOG=log.name):
            raise SystemExit(f"{name} fails with no mutant ({failure})")
        return Test(program, name, time.monotonic() - start, frozenset(map(int, log.read().split())))


def verdict_on(mutant: Mutant, tests: list[Test], seeds: int, seconds: float) -> str:
    """A test that only gives a wrong result does not end the search for one that gives a report."""
    reaching = sorted((test for test in tests if mutant.id in test.reaches), key=lambda test: test.seconds)
    verdict, spent = "survived" if reaching else "not reached", 0.0
    for seed in range(1, seeds + 1):
        for test in reaching:
            limit = 10 + 10 * test.seconds
            failure = run(test.program, test.name, limit, KITTENS_MUTANT=mutant.id, KITTENS_SIM_SEED=seed)
            verdict, spent = failure or verdict, spent + test.seconds
            if verdict in ("reported", "hung") or spent > seconds:
                return verdict
    return verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("paths", nargs="*", default=[""], help="mutate only the files whose paths start with these")
    parser.add_argument("--programs", nargs="+", default=["primitives_sim", "simulator_sim"], help="the tests")
    parser.add_argument("--seeds", type=int, default=6, help="how many each test is tried with")
    parser.add_argument("--seconds", type=float, default=5, help="the time after which a mutant has survived")
    parser.add_argument("--list", action="store_true", help="only list the mutants")
    parser.add_argument("--work", type=Path, required=True, help="the folder for the copy and its build")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()

    copy, folder = given.work / "source", given.work / "build"
    mutants = [mutant for mutant in copy_with_mutants(copy) if mutant.path.startswith(tuple(given.paths))]
    if given.list:
        print(*mutants, sep="\n")
        return
    build(copy, folder, given.programs, given.jobs)
    programs = [folder / "bin" / name for name in given.programs]
    counts: Counter[str] = Counter()
    with ThreadPoolExecutor(given.jobs) as pool:
        named = [(program, name) for program in programs for name in test_names(program)]
        tests = list(pool.map(lambda test: survey(*test), named))
        verdicts = pool.map(lambda mutant: verdict_on(mutant, tests, given.seeds, given.seconds), mutants)
        for mutant, verdict in zip(mutants, verdicts, strict=True):
            counts[verdict] += 1
            if verdict != "reported":
                print(f"{verdict}: {mutant}", flush=True)
    print(f"{len(mutants)} mutants:", ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))


if __name__ == "__main__":
    main()
