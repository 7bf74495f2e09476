"""Checks on the machine code of checked and unchecked builds.

Usage: inspect_code.py (costs-nothing | keeps-register-limits) CUOBJDUMP BINARY
"""

import re
import shutil
import subprocess
import sys

SKIPPED = 77
Kernel = dict[int, str]  # instructions by address
INSTRUCTION_BYTES = 16


def disassemble(cuobjdump: str, binary: str) -> dict[str, Kernel]:
    listing = subprocess.run([cuobjdump, "-sass", binary], check=True, capture_output=True, text=True).stdout
    return {
        part.split()[0]: {int(at, 16): text for at, text in re.findall(r"/\*([0-9a-f]{4,})\*/\s+(.*?) ?;", part)}
        for part in listing.split("Function : ")[1:]
    }


def costs_nothing(kernels: dict[str, Kernel]) -> bool:
    """With the flag off, a kernel with checks is the same code as one without."""
    with_checks, bare = kernels["with_checks"], kernels["bare"]
    print(f"{len(with_checks)} instructions with checks, {len(bare)} without")
    return len(bare) > 0 and with_checks == bare


def reachable(kernel: Kernel, start: int) -> set[int]:
    seen: set[int] = set()
    pending = [start]
    while pending:
        at = pending.pop()
        if at in seen or at not in kernel:
            continue
        seen.add(at)
        if jump := re.search(r"(?:BRA|CALL)\b.*0x([0-9a-f]+)", kernel[at]):
            pending.append(int(jump[1], 16))
        if not re.match(r"BRA 0x|EXIT|RET|BPT", kernel[at]):
            pending.append(at + INSTRUCTION_BYTES)
    return seen


def keeps_register_limits(kernels: dict[str, Kernel]) -> bool:
    """No path of a checked producer, such as the one that files a report, uses a register that it has given up."""
    spare = []
    for kernel in kernels.values():
        for start, text in kernel.items():
            if limit := re.search(r"USETMAXREG\.DEALLOC\S* 0x([0-9a-f]+)", text):
                code = " ".join(kernel[at] for at in reachable(kernel, start))
                used = 1 + max(int(number) for number in re.findall(r"\bR(\d+)", code))
                print(f"a producer uses {used} of its {int(limit[1], 16)} registers")
                spare.append(int(limit[1], 16) - used)
    return len(spare) > 0 and min(spare) >= 0


def main() -> int:
    check, cuobjdump, binary = sys.argv[1:]
    if shutil.which(cuobjdump) is None:
        print("skipped: no cuobjdump")
        return SKIPPED
    checks = {"costs-nothing": costs_nothing, "keeps-register-limits": keeps_register_limits}
    return 0 if checks[check](disassemble(cuobjdump, binary)) else 1


if __name__ == "__main__":
    sys.exit(main())
