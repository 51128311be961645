"""Keeping secrets out of an export."""

import re
from collections.abc import Iterator

from nbformat import from_dict

from ...base.errors import AgentError
from ...base.metadata import Cell
from ...base.secrets import MASK, Masker, find_secrets
from ...notebook.masking import masked_outputs, readable_texts

FALSE_ALARM_TAG = "not-a-secret"
_FALSE_ALARM = re.compile(r"(?i)#.*(not a secret|pragma: allowlist secret)")


def check_code(cells: list[Cell], numbers: dict[str, int], mask: Masker) -> None:
    """Masking a secret in code would break that code, so it stops the export."""
    places = [
        f"cell {numbers[cell['id']]} ({cell['id']}), line {line}"
        for cell in cells
        if cell["cell_type"] == "code"
        for line in dict.fromkeys(
            line for line, _, is_marked in _in_code(cell, mask) if not is_marked
        )
    ]
    if places:
        raise AgentError(
            f"Nothing was exported, because the code seems to hold a key or a password: "
            f"{'; '.join(places)}. Read it from an environment variable instead. If it is no "
            f"secret, end that line with `# not a secret`, or tag the cell {FALSE_ALARM_TAG}."
        )


def masker_for(cells: list[Cell], mask: Masker) -> Masker:
    """`mask` with the secrets that any of these cells reveals, except the false alarms."""
    outputs = (output for cell in cells for output in cell.get("outputs", ()))
    mask = mask.learning_from(text for output in outputs for text in readable_texts(output))
    in_code = [one for cell in cells if "outputs" in cell for one in _in_code(cell, mask)]
    mask = mask.knowing(secret for _, secret, _ in in_code)
    return Masker(mask.known - {secret for _, secret, is_marked in in_code if is_marked})


def hide_secrets(cell: Cell, number: int, mask: Masker) -> Iterator[str]:
    """Masks the cell's outputs or its prose, and yields a warning if it did."""
    if FALSE_ALARM_TAG in cell["metadata"].get("tags", ()):
        return
    part = "outputs" if cell["cell_type"] == "code" else "source"
    safe = masked_outputs(cell[part], mask) if part == "outputs" else mask(cell[part])
    if safe != cell[part]:
        cell[part] = from_dict(safe)
        yield f"Cell {number} ({cell['id']}) showed a key or a password, which is {MASK} here."


def _in_code(cell: Cell, mask: Masker) -> Iterator[tuple[int, str, bool]]:
    """Each secret with its line, and whether the user has marked it as a false alarm."""
    source: str = cell["source"]
    is_python = not re.match(r"\s*%%(?!time|capture|prun)", source)
    # A known password may be an ordinary word, which code has for other reasons.
    known = [span for span in mask.find_known(source) if not source[slice(*span)].isalpha()]
    for start, end in sorted([*find_secrets(source, is_python=is_python), *known]):
        is_marked = FALSE_ALARM_TAG in cell["metadata"].get("tags", ()) or bool(
            _FALSE_ALARM.search(source[end:].partition("\n")[0])
        )
        yield source.count("\n", 0, start) + 1, source[start:end], is_marked
