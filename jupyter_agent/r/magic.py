"""The first line of an R magic."""

import re
from dataclasses import dataclass, field

_OPTION = re.compile(
    r"\s*(?:(?:-n|--noreturn|--noisolation)(?!\S)"
    r"|(--[a-z][a-z-]*(?=[\s=])|-[iowhpburcd])[\s=]*(\S+))"
)
_IN_CELL = re.compile(r"(?m)^[ \t]*(?:([\w, ]+?) *= *)?%%?(R|Rpush|Rpull|Rget)(?!\S)(.*)")


@dataclass
class Magic:
    #: From R's name to Python's expression, which is a name or an attribute of one.
    inputs: dict[str, str] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    #: Python's functions for converting and showing.
    helpers: list[str] = field(default_factory=list)
    code: str = ""


def read_magic(name: str, line: str, body: str) -> Magic:
    magic, given = Magic(), list[str]()
    while option := _OPTION.match(line):
        line = line[option.end() :]
        if option[1] in ("-i", "--input"):
            given += option[2].split(",")
        elif option[1] in ("-o", "--output"):
            magic.outputs += option[2].split(",")
        elif option[1] in ("-c", "--converter", "-d", "--display"):
            magic.helpers.append(option[2])
    if name == "Rpush":
        given += line.split()
    elif name == "Rpull":
        magic.outputs += line.split()
    else:
        magic.code = f"{line.strip()}{body}"
    magic.inputs = {one.partition("=")[0]: one.rpartition("=")[2] for one in given}
    return magic


def names_from_r(source: str) -> set[str]:
    """The Python variables that a cell's R magics set."""
    names = set[str]()
    for targets, name, line in _IN_CELL.findall(source):
        names.update(re.findall(r"\w+", targets), read_magic(name, line, "").outputs)
    return names


def is_r_cell(source: str) -> bool:
    return re.match(r"\s*%%R(?!\S)", source) is not None
