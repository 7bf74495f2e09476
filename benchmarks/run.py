"""Times Kittens beside each peer that is installed, and writes results.json, benchmarks.md and speed.svg."""

import argparse
import sys
from pathlib import Path

import report
import results

ROOT = Path(__file__).resolve().parents[1]
BOUND_BY_POWER = ["fp8_block", "bf16", "attn_fwd", "attn_bwd"]


def main() -> int:
    names = list(report.TITLES)
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The suites are {', '.join(names)}.")
    parser.add_argument("--suites", nargs="+", choices=names, default=names, metavar="SUITE", help="all by default")
    sustained = f"those also to time under steady load; by default {', '.join(BOUND_BY_POWER)}"
    parser.add_argument(
        "--sustained", nargs="*", choices=names, default=BOUND_BY_POWER, metavar="SUITE", help=sustained
    )
    recorded = "outside the sustained suites, time only Kittens, and take the recorded times of the peers"
    parser.add_argument("--recorded-peers", action="store_true", help=recorded)
    parser.add_argument("--out", type=Path, default=ROOT / "build/benchmarks", help="the folder; the manual's is docs")
    parser.add_argument("--load", type=Path, help="a results.json to report on, instead of timing anything")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)

    if arguments.load:
        found = results.load(arguments.load)
    else:
        sys.path.append(str(ROOT / "tests/reference"))
        from support import ON_GPU

        if not ON_GPU:
            print("skipped: timing needs a Hopper GPU")
            return 0
        from measure import run

        for found in run(arguments.suites, arguments.sustained, arguments.recorded_peers):
            results.save(found, arguments.out / "results.json")

    report.write(found, arguments.out)
    suites = results.compare(found, sustained=False)
    print(report.summary(suites), f"The tables and the chart are in {arguments.out}", sep="\n")
    wrong = [f"{suite} {row.shape}" for suite, rows in suites.items() for row in rows if not row.is_right]
    print(*(f"{name}: our error is well above the peers'\n" for name in wrong), sep="", end="", file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
