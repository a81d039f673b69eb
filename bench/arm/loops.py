"""Reads what count_loops.cc writes."""

from collections import Counter
from dataclasses import dataclass

INSTRUCTION_BYTES = 4


@dataclass(frozen=True, eq=False)
class Block:
    address: int
    code: bytes
    symbol: str


# The blocks of one pass, in order.
Loop = tuple[Block, ...]
# How often each loop ran between two marks.
Region = Counter[Loop]


def code_of(loop: Loop) -> bytes:
    return b"".join(block.code for block in loop)


def length_of(loop: Loop) -> int:
    return sum(len(block.code) for block in loop) // INSTRUCTION_BYTES


def instructions_in(region: Region) -> int:
    return sum(passes * length_of(loop) for loop, passes in region.items())


def from_lowest_address(blocks: list[Block]) -> Loop:
    """A loop is the same wherever it was entered."""
    first = min(range(len(blocks)), key=lambda index: blocks[index].address)
    return (*blocks[first:], *blocks[:first])


def parse_regions(text: str) -> list[Region]:
    blocks: dict[str, Block] = {}
    regions: list[Region] = [Counter()]
    for kind, *fields in map(str.split, text.splitlines()):
        if kind == "block":
            blocks[fields[0]] = Block(int(fields[1], 16), bytes.fromhex(fields[2]), fields[3])
        elif kind == "loop":
            regions[-1][from_lowest_address([blocks[each] for each in fields[1:]])] += int(fields[0])
        else:
            regions.append(Counter())
    return regions[:-1]
