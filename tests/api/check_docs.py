"""Usage: check_docs.py names|excerpts|links

names     Every name outside `detail` and `kernels` is in the manual, and in a program of this directory.
excerpts  Every paragraph of the manual's C, C++ and CMake is, apart from white space, in a source that is built.
links     Every relative link in the manual leads to a file, and to a heading if it names one.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The formatter starts only namespace members at the margin.
DECLARATION = re.compile(
    r"(?:struct|enum class|class|using|concept) (?:\[\[\w+\]\] |alignas\(.*\) )?(\w+)"
    r"|(?!template|static_assert|requires)[A-Za-z\[].*?[ &*](\w+)(?:\(| =)"
)


def sources(patterns: list[str], *directories: str) -> list[Path]:
    return sorted(path for name in directories for pattern in patterns for path in (ROOT / name).rglob(pattern))


def public_names(header: Path) -> Iterator[str]:
    text = header.read_text()
    if header.suffix == ".h":
        yield from re.findall(r"\b(?:kittens|KITTENS)_\w+(?=[(;]| =)", text)
    text = re.sub(
        r"^namespace (\S*(?:detail|kernels)\S*) \{$.*?^\}  // namespace \1$", "", text, flags=re.MULTILINE | re.DOTALL
    )
    text = re.sub(
        r"^namespace (detail|kernels) \{\n.*\n\}$", "", text, flags=re.MULTILINE
    )  # too short for a closing comment
    if "namespace kittens" in text:
        yield from (found[1] or found[2] for line in text.splitlines() if (found := DECLARATION.match(line)))


def names() -> Iterator[str]:
    manual = "".join(page.read_text() for page in PAGES)
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`.*?`", manual, re.DOTALL))))
    used = set(re.findall(r"\w+", "".join(path.read_text() for path in sources(["*.cu", "*.c"], "tests/api"))))
    found = {name for header in sources(["*.cuh", "*.h"], "include", "kernels") for name in public_names(header)}
    print(f"{len(found)} public names")
    yield from (f"{name} is not in the manual" for name in sorted(found - documented))
    yield from (f"{name} is not used in tests/api" for name in sorted(found - used))


def squeezed(text: str) -> str:
    return "".join(text.split())


def excerpts() -> Iterator[str]:
    built = sources(["*.cu", "*.cuh", "*.c", "*.h", "CMakeLists.txt"], "include", "kernels", "examples", "tests")
    code = "\n".join(squeezed(path.read_text()) for path in built)
    for page in PAGES:
        for block in re.findall(r"^```(?:c|cpp|cmake)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            for paragraph in re.split(r"\n\n|^(#include .*)$", block, flags=re.MULTILINE):
                if paragraph and squeezed(paragraph) not in code:
                    yield f"{page.name}: no source has\n{paragraph}"


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings}


def links() -> Iterator[str]:
    for page in PAGES:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield f"{page.name}: {name}#{anchor} leads nowhere"


if __name__ == "__main__":
    faults = list({"names": names, "excerpts": excerpts, "links": links}[sys.argv[1]]())
    print(*faults, f"{len(faults)} faults", sep="\n")
    sys.exit(1 if faults else 0)
