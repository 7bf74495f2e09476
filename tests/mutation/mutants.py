"""Finds the statements that synchronise, and rewrites each so that it can be left out or weakened at run time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

NAMES = r"sync\w*|publish|\w*wait\w*|fence\w*|release\w*|\w*arrive\w*|barrier_sync|raise|signal|pass"
# A whole statement, up to the opening parenthesis of its last call: `wait<1>(`, `ring_->empty(index_).arrive(`.
PART = r"[A-Za-z_]\w*(?:<[^;(){}]*>|\[[^;]*?\]|\((?:[^;()]|\([^;()]*\))*\)|\{[^;{}]*\})*"
STATEMENT = re.compile(
    rf"(?:[;{{}})]|\belse\b|\breturn\b)\s*(?P<call>(?:{PART}\s*(?:\.|->|::)(?:template )?)*"
    rf"(?P<name>{NAMES})(?:<[^;(){{}}]*>)?\()"
)
WEAKER = {"publish": "sync", "wait_for_writes": "wait_for_reads"}


@dataclass(frozen=True)
class Mutant:
    id: int
    path: str
    line: int
    call: str
    replacement: str | None

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.call}" + (f" as {self.replacement}" if self.replacement else "")


def blanked(source: str) -> str:
    """The source with spaces for its comments, strings and directives."""
    ignored = r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|^#(?:\\\n|[^\n])*|KITTENS_(?:UN)?ROLL\w*'
    return re.sub(ignored, lambda found: " " * len(found[0]), source, flags=re.DOTALL | re.MULTILINE)


def end_of_call(code: str, opening: int) -> int:
    depth = 0
    for index in range(opening, len(code)):
        depth += {"(": 1, ")": -1}.get(code[index], 0)
        if depth == 0:
            return index + 1
    return len(code)


def statements(source: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and name of each call that synchronises and whose value is not used."""
    code, position = blanked(source), 0
    while found := STATEMENT.search(code, position):
        end = end_of_call(code, found.end() - 1)
        is_used = found[0].startswith("return") and re.search(r"try_wait|arrive", found["name"])
        if code[end:].startswith(";") and not is_used and "check::" not in found["call"]:
            yield found.start("call"), end, found["name"]
            position = end
        else:
            position = found.start() + 1


def mutated(path: str, source: str, first_id: int) -> tuple[str, list[Mutant]]:
    """The source with every mutant built in, on the same lines."""
    mutants: list[Mutant] = []
    text, position = "", 0
    for start, end, name in statements(source):
        call = source[start:end]
        one_line = " ".join(call.split())
        text += source[position:start] + "("
        for weaker in [None, *([WEAKER[name]] if name in WEAKER else [])]:
            mutant = Mutant(first_id + len(mutants), path, source.count("\n", 0, start) + 1, one_line, weaker)
            instead = re.sub(rf"\b{name}(?=[(<])", weaker, one_line) if weaker else ""
            text += f"kittens_is_mutant({mutant.id}) ? void({instead}) : "
            mutants.append(mutant)
        text += f"void({call}))"
        position = end
    return text + source[position:], mutants
