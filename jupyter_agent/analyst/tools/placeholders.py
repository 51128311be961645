"""Telling whether a cell's new source has placeholders where the old one had code or values.

A model writes `...` for code that it doesn't repeat, and for values that privacy hid from it.
But `...` is also Python, as in `img[..., 0]`, so what counts is whether it replaces something.
This compares tokens and not syntax trees, because a cell that needs a fix may not parse.
"""

import keyword
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

_TOKEN = re.compile(
    r"""#.*|(?s:'''.*?'''|\"\"\".*?\"\"\")|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|\.\.\.|\w+|\S|\n"""
)
# What the model is shown in place of a secret, and of a label that privacy hides.
_MASKS = (r"\*\*\*", r"\._\b")
_OMISSION_COMMENT = re.compile(r"#\s*(\.\.\.|…)|#.*\b(rest of|unchanged|as before)\b", re.I)
# Nothing is lost when `...` takes the place of one of these.
_EMPTY_WORDS = {"None", "pass", "Ellipsis", "slice"}


def has_placeholders(before: str, after: str, *, is_code: bool, values_hidden: bool) -> bool:
    if any(len(re.findall(mask, after)) > len(re.findall(mask, before)) for mask in _MASKS):
        return True
    if not is_code:
        return False
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    if values_hidden and new.count("...") > old.count("...") and _literals(old) - _literals(new):
        return True
    return any(_is_placeholder(new, at, removed) for at, removed in _new_tokens(old, new))


def _literals(tokens: Sequence[str]) -> Counter[str]:
    is_literal = re.compile(r"""['"\d]|(True|False)$""").match
    return Counter(token.strip("'\"") for token in tokens if is_literal(token))


def _new_tokens(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    """The place of each new token, and the old tokens that went, unless more came than went."""
    # Without line breaks, which would match each other and split one change in two.
    old = [token for token in old if token != "\n"]
    places = [at for at, token in enumerate(new) if token != "\n"]
    changes = SequenceMatcher(None, old, [new[at] for at in places]).get_opcodes()
    for change, old_start, old_end, start, end in changes:
        removed = old[old_start:old_end] if old_end - old_start >= end - start else []
        if change != "equal":
            yield from ((at, removed) for at in places[start:end])


def _is_placeholder(tokens: Sequence[str], at: int, removed: Sequence[str]) -> bool:
    if tokens[at] != "..." and not _OMISSION_COMMENT.match(tokens[at]):
        return False
    replaces_code = any(re.match(r"""[\w'"]""", one) and one not in _EMPTY_WORDS for one in removed)
    if tokens[at] != "...":
        return replaces_code
    if _is_value(tokens, at):
        return False
    return replaces_code or _is_stray_line(tokens, at)


def _is_value(tokens: Sequence[str], at: int) -> bool:
    """Whether Python or a library gives `...` a meaning here, whatever it replaces."""
    before = " ".join(token for token in tokens[max(at - 4, 0) : at] if token != "\n")
    if re.search(r"\b(is|is not|Field \(|Field \( default =)$", before):
        return True
    for opening in _open_brackets(tokens, at):
        if _follows_value(tokens, opening):  # An index or a call.
            return tokens[opening] == "[" and before[-1] in "[(,"
        if tokens[opening] != "(":
            return False
        if opening == at - 1 and tokens[at + 1 : at + 2] == [","]:  # As in `index = (..., 0)`.
            return True
    return False


def _is_stray_line(tokens: Sequence[str], at: int) -> bool:
    """Whether `...` is a line of its own, and not the whole body of a block."""
    code = [token for token in tokens[:at] if token != "\n" and not token.startswith("#")]
    is_body = bool(code) and code[-1].endswith((":", '"""', "'''"))
    starts_line = at == 0 or tokens[at - 1] == "\n"
    return starts_line and not is_body and not _open_brackets(tokens, at)


def _open_brackets(tokens: Sequence[str], at: int) -> list[int]:
    """The places of the brackets around a token, from the innermost."""
    places: list[int] = []
    for place, token in enumerate(tokens[:at]):
        if token in ("(", "[", "{"):
            places.append(place)
        elif token in (")", "]", "}") and places:
            places.pop()
    return places[::-1]


def _follows_value(tokens: Sequence[str], at: int) -> bool:
    previous = tokens[at - 1] if at else ""
    return previous in (")", "]") or (previous.isidentifier() and not keyword.iskeyword(previous))
