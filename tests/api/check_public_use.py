"""Fails if a shipped kernel or an example reaches past the library's public names."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PRIVATE = re.compile(r"\bdetail\b|\basm\b|__asm|#include <kittens/(ptx|sim)/")

if __name__ == "__main__":
    sources = [path for name in ("kernels", "examples") for path in (ROOT / name).rglob("*.[ch]*")]
    faults = [
        f"{path.relative_to(ROOT)}:{number}: {line.strip()}"
        for path in sorted(sources)
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if PRIVATE.search(line.partition("//")[0])
    ]
    print(*faults, f"{len(sources)} sources, {len(faults)} faults", sep="\n")
    sys.exit(1 if faults or not sources else 0)
