"""Checks and times the suites' contests on the GPU."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attention_suites
import dense_suites
import grouped_suites
import option_suites
import serving_suites
import torch
from contest import Contest, absent
from results import VERSION, Results
from stopwatch import race

SUITES: dict[str, Callable[[], Iterator[Contest]]] = {
    **dense_suites.SUITES,
    **grouped_suites.SUITES,
    **attention_suites.SUITES,
    **serving_suites.SUITES,
    **option_suites.SUITES,
}


def measure(contest: Contest, sustained: bool) -> dict[str, Any]:
    calls, errors = {}, {}
    for name, call in contest.calls.items():
        if call is None:
            continue
        try:
            result = contest.part(call(0)).float()
        except (RuntimeError, ValueError) as error:
            if name == "ours":
                raise
            print(f"  {name} refuses {contest.shape}: {str(error).splitlines()[0]}", file=sys.stderr)
            continue
        calls[name] = call
        if contest.expected is not None:
            errors[name] = float(f"{(result - contest.expected).norm() / contest.expected.norm():.3g}")
    row = dict(suite=contest.suite, shape=contest.shape, error=errors, us=race(calls, contest.copies, False))
    if sustained and len(calls) > 1:
        row["sustained_us"] = race(calls, contest.copies, True)
    return row


def run(suites: Sequence[str], sustained: Sequence[str], recorded_peers: bool) -> Iterator[Results]:
    """Gives the results so far after each suite."""
    print(f"Not installed: {', '.join(absent) or 'no peer'}", flush=True)
    rows: list[dict[str, Any]] = []
    head = dict(version=VERSION, card=torch.cuda.get_device_name(), torch=torch.__version__, absent=absent)
    torch.manual_seed(0)
    with torch.cuda.stream(torch.cuda.Stream()):
        for index, suite in enumerate(suites):
            for contest in SUITES[suite]():
                if recorded_peers and suite not in sustained and suite != "options":
                    contest.calls = dict(ours=contest.calls["ours"])
                rows.append(measure(contest, suite in sustained))
                times = ", ".join(f"{name} {us:.1f}" for name, us in rows[-1]["us"].items())
                print(f"[{index + 1}/{len(suites)}] {suite} {contest.shape}: {times} us", flush=True)
            torch.cuda.empty_cache()
            yield head | dict(rows=rows)
