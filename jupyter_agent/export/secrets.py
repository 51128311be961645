"""Finding keys and passwords before a notebook is handed on."""

import re
from collections.abc import Iterator

from ..data.masking import masked
from ..notebook.metadata import Cell
from .outputs import IMAGE_SUFFIXES, spec_in

# Keys that give themselves away, whatever they are called.
_KNOWN_SHAPES = re.compile(
    r"\b(sk-(?=[\w-]*(\d|[A-Za-z]{16}))[\w-]{20,}|[sr]k_live_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}"
    r"|hf_[A-Za-z0-9]{30,}|gsk_\w{30,}|xox[abprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}"
    r"|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.|Bearer [\w.~+/-]{20,})|-----BEGIN [A-Z ]*PRIVATE KEY-----"
)
_NOT_WRITTEN_OUT = re.compile(
    r"data:[\w/+.-]+;base64,[\w+/=]+"  # A picture.
    r"|(?s:<script\b[^>]*>.{100000,}?</script>)"  # A library.
    r"|:(\{\w+\}|\*+|\$\{?\w+\}?)@"  # A place for a password, in a URL.
)
# In code, `password=password` and `token = settings.token` only name a secret.
_NAMED_IN_CODE = re.compile(r"(?m)(?<=[\w\]])( ?= ?)[A-Za-z_][A-Za-z_.]*(?=[,)]|$)")


def secret_warnings(cell: Cell, number: int, *, with_outputs: bool) -> Iterator[str]:
    """They never quote the secret."""
    source = cell["source"]
    if cell["cell_type"] == "code":
        lines = source.split("\n")
        source = "\n".join(
            line if line.lstrip().startswith(("%", "!", "#")) else _NAMED_IN_CODE.sub("", line)
            for line in lines
        )
    places = {"source": [source], "output": _output_texts(cell) if with_outputs else []}
    for place, texts in places.items():
        if any(map(has_secret, texts)):
            yield (
                f"Cell {number} ({cell['id']}) seems to have a secret, such as a key or a "
                f"password, in its {place}. Remove it before you share the export."
            )


def _output_texts(cell: Cell) -> list[str]:
    texts = []
    for output in cell.get("outputs", ()):
        texts += [output.get("text", ""), output.get("evalue", ""), *output.get("traceback", ())]
        data = output.get("data", {})
        texts += [str(value) for mime, value in data.items() if mime not in IMAGE_SUFFIXES]
        texts.append(str(spec_in(output) or ""))
    return texts


def has_secret(text: str) -> bool:
    text = _NOT_WRITTEN_OUT.sub(" ", text)
    return bool(_KNOWN_SHAPES.search(text)) or masked(text, {}) != text
