"""The results file, and each row's ratio to its fastest peer."""

import json
from pathlib import Path
from typing import Any, NamedTuple

VERSION = 1
RECORDED = Path(__file__).with_name("recorded_peers.json")
# Our error may be this many times the worst peer's, or negligible, before a row counts as wrong.
ERROR_OVER_PEER, NEGLIGIBLE_ERROR = 1.5, 1e-4

Results = dict[str, Any]


class Row(NamedTuple):
    shape: str
    us: float
    peer: str
    peer_us: float
    is_recorded: bool
    is_right: bool

    @property
    def ratio(self) -> float:
        return self.peer_us / self.us


def load(path: Path) -> Results:
    try:
        results: Results = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise SystemExit(f"{path}: {error}") from error
    version = results.get("version") if isinstance(results, dict) else None
    if version != VERSION:
        raise SystemExit(f"{path}: its version is {version}; this script reads results of version {VERSION}")
    return results


def save(results: Results, path: Path) -> None:
    """With a line for each row, so that two runs can be compared as text."""
    head = json.dumps({key: value for key, value in results.items() if key != "rows"})
    path.write_text(head[:-1] + ', "rows": [\n' + ",\n".join(map(json.dumps, results["rows"])) + "\n]}\n")


def compare(results: Results, sustained: bool) -> dict[str, list[Row]]:
    """By suite. A peer that was absent counts with its recorded time, which is rested and for one model of card."""
    recorded = load(RECORDED)
    known = {(row["suite"], row["shape"]): row for row in recorded["rows"]}
    suites: dict[str, list[Row]] = {}
    for row in results["rows"]:
        old = known.get((row["suite"], row["shape"]), dict(us={}, error={}))
        timed = row.get("sustained_us" if sustained else "us", {})
        times = (old["us"] if results["card"] == recorded["card"] and not sustained else {}) | timed
        errors = old["error"] | row["error"]
        ours, error = times.pop("ours", None), errors.pop("ours", 0)
        if ours and times:
            peer = min(times, key=times.__getitem__)
            is_right = error <= max(ERROR_OVER_PEER * max(errors.values(), default=0), NEGLIGIBLE_ERROR)
            compared = Row(row["shape"], ours, peer, times[peer], peer not in timed, is_right)
            suites.setdefault(row["suite"], []).append(compared)
    return suites
