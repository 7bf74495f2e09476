"""Usage: check_headers.py HOST_COMPILER_COMMAND... -- NVCC_COMMAND...

Checks that each layer includes only those above it, and that every header parses with nothing included before it,
apart from those in a kernel's device/ and host/, which no user includes.
"""

import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[2] / "include/kittens"
LAYERS = "base ptx,sim,check trace exec tile sync ops pipe attention host kittens.cuh kernels profiler.cuh"
DEPTH = {name: depth for depth, names in enumerate(LAYERS.split()) for name in names.split(",")}
NVCC_ONLY = re.compile(r"ptx/(?!ptx\.)|host/cuda_driver|check/device_memory")
KERNEL_PRIVATE = re.compile(r"kernels/.*/(device|host)/")
NVRTC_ONLY = "base/nvrtc.cuh"
# Parsing these is nearly all the cost, so a header gets the first that it includes anyway precompiled.
PRECOMPILED = ["kittens.cuh", "exec/scope.cuh", "sim/machine.cuh", "base/types.cuh"]
# The rest of the cost is instantiating the standard library's functions at the end of each file. A fatal error with
# these words stops the compiler before that, and is reached only if there was no other.
END = "the header has been parsed"


def included_by(header: str) -> list[str]:
    return re.findall(r"^#include <kittens/(.+)>", (LIBRARY / header).read_text(), re.MULTILINE)


@cache
def reached_from(header: str) -> set[str]:
    reached, pending = set(), included_by(header)
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += included_by(name)
    return reached - {header}


def layer_faults(header: str) -> list[str]:
    own = DEPTH[header.split("/")[0]]
    return [f"{header} includes {name}" for name in included_by(header) if DEPTH[name.split("/")[0]] > own]


def errors_of(command: list[str]) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0 or END in result.stderr:
        return ""
    return result.stderr or f"exit status {result.returncode}"


def main(host: list[str], nvcc: list[str], work: Path) -> int:
    paths = {*LIBRARY.rglob("*.cuh"), *(LIBRARY / "kernels").rglob("*.cuh"), *(LIBRARY / "kernels").rglob("*.h")}
    headers = sorted({str(path.relative_to(LIBRARY)) for path in paths} - {NVRTC_ONLY})
    faults = [fault for header in headers for fault in layer_faults(header)]

    stand_ins = {name: work / f"{index}.h" for index, name in enumerate(PRECOMPILED)}
    for name, stand_in in stand_ins.items():
        stand_in.write_text(f"#include <kittens/{name}>\n")
        subprocess.run([*host, "-x", "c++-header", stand_in, "-o", f"{stand_in}.gch"], check=True)

    source = work / "alone.cu"
    for header in headers:
        if KERNEL_PRIVATE.match(header):
            continue
        include = f"#include <kittens/{header}>\n"
        if NVCC_ONLY.match(header):
            source.write_text(include)
            errors = errors_of([*nvcc, "-ptx", "-o", f"{source}.ptx", str(source)])
        else:
            source.write_text(f"{include}#error {END}\n")
            usable = [f"-include{path}" for name, path in stand_ins.items() if name in reached_from(header)]
            errors = errors_of([*host, *usable[:1], "-fsyntax-only", "-Wfatal-errors", "-x", "c++", str(source)])
        if errors:
            faults.append(f"{header} does not parse alone:\n{errors}")
    print(*faults, f"{len(headers)} headers, {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    divide = sys.argv.index("--")
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(main(sys.argv[1:divide], sys.argv[divide + 1 :], Path(directory)))
