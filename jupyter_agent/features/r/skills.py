"""A `%%R` cell as a skill's step. R's names stay, and Python's become places."""

import re
from collections.abc import Collection, Iterator

from ...code.r import read_cell

#: R's own `frame$name` is no place.
PLACE = re.compile(r"(?<![\w.)\]`])\$(\w+)")

_LISTED = re.compile(r"\s+(?:-([io])|--(?:(i)n|(o)ut)put)[\s=]*(\S+)")


def uses(source: str) -> Iterator[tuple[str, bool]]:
    """Each of Python's names, and whether it is read."""
    magic = read_cell(source)
    yield from ((given.partition(".")[0], True) for given in magic.inputs.values())
    yield from ((name, False) for name in magic.outputs)


def words_read(source: str) -> set[str]:
    """The names that the cell may take from R's earlier state."""
    magic = read_cell(source)
    code = re.sub(r"""#.*|"[^"]*"|'[^']*'""", "", magic.code)
    assigned = re.findall(r"([\w.]+) *(?:<<?-|=(?!=))", code)
    return set(re.findall(r"(?<![\w.$])[\w.]+", code)) - {*assigned, *magic.inputs}


def with_places(source: str, places: Collection[str]) -> list[str]:
    """`-o` can't rename, and only a cell's last value shows. So a second step copies back."""
    line, _, body = source.lstrip().partition("\n")

    def rewritten(option: re.Match[str]) -> str:
        flag, names = option[1] or option[2] or option[3], option[4].split(",")
        if flag == "i":
            names = [_given(name, places) for name in names]
        else:
            names = [name for name in names if name not in places]
        return f" -{flag} {','.join(names)}" if names else ""

    steps = [f"{_LISTED.sub(rewritten, line)}\n{body}"]
    if made := [name for name in read_cell(source).outputs if name in places]:
        listed = ",".join(f"${name}" for name in made)
        steps.append("\n".join([f"%%R -o {listed}", *(f"${name} <- {name}" for name in made)]))
    return steps


def _given(one: str, places: Collection[str]) -> str:
    own, python = one.partition("=")[0], one.rpartition("=")[2]
    return f"{own}=${python}" if python.partition(".")[0] in places else one
