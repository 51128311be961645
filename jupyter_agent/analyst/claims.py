"""Noticing an answer that states something about the data which no code has shown.

Tracing looks after numbers. This is for the rest: a name, a ranking, a yes or a no.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ..agent.bad_replies import Flaw
from ..agent.messages import Message, code_in
from ..agent.observations import FIGURE_NOTE
from ..base.ranking import FILLERS, terms
from ..code.source import UNPARSABLE
from ..data.columns import ArrowColumn, Column, PandasColumn
from ..data.describe import holds_tables
from ..data.values import is_a

MAX_TABLES, MAX_COLUMNS, MAX_VALUES = 10, 60, 5000
#: A longer text is no name.
MAX_CHARACTERS = 60

UNFOUNDED_CLAIM = Flaw(
    "Your answer says something about the data that no code has shown. Compute it with code now.",
    "made a claim about the data that no code had shown",
)

_NO_WORK = {"think", "plan", "more_tools", "compact", "load_data", "skill"}
#: A reply of so few words explains nothing.
BARE_WORDS = 12
_YES_OR_NO = re.compile(
    r"(?i)\A\W*(?:(?:the )?answer(?: is|:)\W*)?(?:yes|no|true|false)\b[*_]*(?:\s*[,.!:;—–-]|\s*\Z)"
    r"(?!\s*(?:I(?: can| could| am|['’]m)|of course|sure|you can)\b)"
)
_RANKING = re.compile(
    r"(?i)\b(?:most|least|best|worst|top|(?:high|low|larg|small|bigg|great|few|old|young|long|short"
    r"|cheap|heavi|earli|strong|weak)(?:est|er)|(?:more|less) \w+ than|leads?|outperforms?"
    r"|r[io]ses?|falls|fell|(?:in|de)creas(?:es|ed|ing)|correlated|duplicates?)\b"
)
# The description of a variable does tell these.
_OF_STRUCTURE = re.compile(
    r"(?i)\b(?:(?:has|have|is|are|contains?) (?:an? |no |the )?(?:\S+ )?columns?|missing|nulls?|NaN"
    r"|dtypes?|is (?:loaded|defined))\b"
)
_REPORTS_WORK = re.compile(
    r"(?i)\bI(?: have|['’]ve)? (?:now )?(?:removed|dropped|plotted|drew|drawn|loaded|merged|joined"
    r"|computed|calculated|filtered|cleaned|sorted|converted)\b"
    r"|\bhere(?: is|['’]s) (?:the|a|your) (?:\w+ )?(?:chart|plot|histogram)\b"
)
_ASKS_BACK = re.compile(r"(?i)\b(?:you|did|explain|why|summar\w+)\b")
_ASKS_WHICH = re.compile(r"(?i)\W*(?:which|who|where)\b")
# Such a request is about how to work, and its answer may rank methods or say yes.
_OF_METHODS = re.compile(
    r"(?i)\b(?:pandas|python|numpy|librar(?:y|ies)|(?:should|can|how do) I (?:use|plot|read|load)"
    r"|(?:which|what) (?:kind of )?(?:chart|plot|test|method|function))\b"
)
_PREVIEW = re.compile(r"(?:print\()?\w+\.(?:head|tail|sample)\(\d*\)\)?")
_OF_THE_DATA = re.compile(r"(?i)\b(?:your|our|my|this|the) (?:data(?:set|frame)?|table)\b")


@dataclass(frozen=True)
class Names:
    tables: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    #: The different values of each text column.
    values: list[list[str]] = field(default_factory=list)


def names_in(tables: Mapping[str, Any], *, with_values: bool) -> Names:
    """Only tables in memory are read, and of a long one only a sample."""
    names = Names(list(tables))
    for table in islice(tables.values(), MAX_TABLES):
        with suppress(Exception):  # Any column can be odd, and the other tables still count.
            for label, column in islice(_columns(table, with_values), MAX_COLUMNS):
                names.columns.append(label)
                if column and not column.has_range:
                    names.values.append(_texts(column))
    return names


def _columns(table: Any, with_values: bool) -> Iterator[tuple[str, Column | None]]:
    if is_a(table, "pandas", "DataFrame"):
        for label, series in table.items():
            is_text = series.dtype.kind not in "iufbmM"
            yield str(label), PandasColumn(series) if with_values and is_text else None
    elif is_a(table, "polars", "DataFrame"):
        for series in table.iter_columns():
            yield series.name, ArrowColumn(series, series.name) if with_values else None


def _texts(column: Column) -> list[str]:
    with suppress(TypeError):  # Lists can't be hashed.
        found = column.distinct(MAX_VALUES)
        return [text for text in found if isinstance(text, str) and len(text) <= MAX_CHARACTERS]
    return []


@dataclass(frozen=True)
class Work:
    """A call that went well: its code or arguments, and its result."""

    code: str
    result: str


def work_in(messages: Sequence[Message]) -> list[Work]:
    calls = {call.id: call for message in messages for call in message.tool_calls}
    return [
        Work(code_in(call) or call.arguments, message.content)
        for message in messages
        if not message.failed
        and (call := calls.get(message.tool_call_id))
        and call.name not in _NO_WORK
    ]


def is_unfounded(
    answer: str,
    request: str,
    variables: Mapping[str, Any],
    own: Sequence[Work],
    earlier: Sequence[Work],
    *,
    sees_values: bool,
    counts_numbers: bool,
) -> bool:
    """`own` is this run's work. Under schema privacy, values stay out of the decision too.

    Unless it `counts_numbers`, an answer whose claim is a number is left to tracing.
    """
    tables = {name: value for name, value in variables.items() if holds_tables(value)}
    prose = _statements(answer)
    if not tables or not prose.strip() or any(FIGURE_NOTE in work.result for work in own):
        return False
    own, earlier = ([w for w in works if not only_prints(w.code)] for works in (own, earlier))
    if _RANKING.search(prose):  # A glance at the first rows shows no ranking.
        own = [work for work in own if not _PREVIEW.fullmatch(work.code)]
    if not own and _REPORTS_WORK.search(prose) and not (earlier and _ASKS_BACK.search(request)):
        return True
    names = names_in(tables, with_values=sees_values)
    seen = "\n".join(f"{work.code}\n{work.result}" for work in (*own, *earlier))
    picked = _picked_values(prose, request, names)
    if own:
        # Most answers are these, and one that rests on its steps names some of what they showed.
        return bool(picked) and not any(_has(seen, value) for value in picked)
    if picked:
        return not all(_has(seen, value) for value in picked) or _has_new_subject(
            request, names, seen
        )
    if "{{" in answer or _OF_METHODS.search(request):
        return False
    if counts_numbers and re.search(r"(?i)\bhow (?:many|much)\b", request):
        return len(prose.split()) <= BARE_WORDS
    if _OF_STRUCTURE.search(prose) and not _RANKING.search(prose):
        return False
    has_numbers = bool(set(re.findall(r"\d+", prose)) - set(re.findall(r"\d+", request)))
    if has_numbers and counts_numbers:
        is_claim = len(prose.split()) <= BARE_WORDS // 2 or _speaks_of(request, names)
    elif _YES_OR_NO.search(prose):
        is_claim = len(prose.split()) <= BARE_WORDS or _speaks_of(f"{request} {prose}", names)
    else:
        is_claim = (
            (not has_numbers or bool(_ASKS_WHICH.match(request)))
            and bool(_RANKING.search(prose) or _is_bare_name(prose, request, names))
            and _speaks_of(request, names)
            and (len(prose.split()) <= BARE_WORDS or _speaks_of(prose, names))
        )
    return is_claim and (not earlier or _has_new_subject(request, names, seen))


def _statements(answer: str) -> str:
    """The answer without its code and its questions."""
    text = re.sub(r"(?s)```(\w*)(.*?)```", lambda m: m[2] if m[1] in ("", "text") else "", answer)
    sentences = re.split(r"(?<=[.!?])\s+|\n", text.replace("`", ""))
    return " ".join(sentence for sentence in sentences if not sentence.endswith("?"))


def only_prints(code: str) -> bool:
    """Whether it merely shows what the model wrote, as `print("North")` does."""
    with suppress(*UNPARSABLE):
        nodes = list(ast.walk(ast.parse(code)))
        set_here = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        prints = any(isinstance(node, ast.Name) and node.id == "print" for node in nodes)
        is_only_comments = len(nodes) == 1 and bool(code)
        return (prints or is_only_comments) and all(
            node.id in {"print", *set_here}
            if isinstance(node, ast.Name)
            else isinstance(node, _INERT)
            for node in nodes
        )
    return False


_INERT = (
    *(ast.Module, ast.Expr, ast.Assign, ast.Call, ast.Constant, ast.List, ast.Tuple, ast.Dict),
    *(ast.JoinedStr, ast.FormattedValue, ast.expr_context, ast.keyword, ast.Import, ast.alias),
)


def _picked_values(prose: str, request: str, names: Names) -> list[str]:
    """The values that the answer singles out. A column's whole list, or examples, are none."""
    is_ranking = bool(_RANKING.search(prose) or _RANKING.search(request))
    if not is_ranking and re.search(r"(?i)\b(?:such as|e\.g\.|for example|like|columns?)\b", prose):
        return []
    words = set(re.findall(r"\w+", prose.casefold()))
    picked = []
    for values in names.values:
        named = list(_named(values, prose, words))
        if is_ranking or len(named) < len(values):
            picked += [value for value in named if is_ranking or not _has(request, value)]
    is_bare = len(prose.split()) <= BARE_WORDS
    # In a long reply that speaks of no column, such a word is only an ordinary word.
    is_about_data = is_bare or _speaks_of(f"{request} {prose}", names, by_value=False)
    return picked if is_about_data or any(map(str.istitle, picked)) else []


def _named(values: Sequence[str], prose: str, words: set[str]) -> Iterator[str]:
    for value in values:
        plain = value.casefold()
        first = re.search(r"\w+", plain)
        is_telling = len(plain) > 1 and plain not in _COMMON and re.search(r"[^\W\d]", plain)
        if first and first[0] in words and is_telling and _has(prose, value):
            yield value


_COMMON = FILLERS | {"yes", "no", "true", "false", "none", "other", "ok", "done", "hello", "hi"}


def _has(text: str, value: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(value)}(?!\w)", text))


def _is_bare_name(prose: str, request: str, names: Names) -> bool:
    """Such as "It is Berlin." to a request that asks which, where no row has that name."""
    asks = _ASKS_WHICH.match(request)
    declines = re.search(r"(?i)\b(?:I|not|cannot|sorry|done)\b|n['’]t", prose)
    is_bare = len(prose.split()) <= BARE_WORDS
    return bool(asks and not declines) and is_bare and not _speaks_of(prose, names)


def _columns_in(text: str, names: Names) -> list[str]:
    said = set(terms(text))
    return [c for c in names.columns if (own := set(terms(c))) and 2 * len(own & said) >= len(own)]


def _speaks_of(text: str, names: Names, *, by_value: bool = True) -> bool:
    if _OF_THE_DATA.search(text) or _columns_in(text, names):
        return True
    words = set(re.findall(r"\w+", text.casefold()))
    return any(len(name) > 1 and name.casefold() in words for name in names.tables) or (
        by_value and any(any(_named(values, text, words)) for values in names.values)
    )


def _has_new_subject(request: str, names: Names, seen: str) -> bool:
    """Whether the request is about a column that no earlier step has touched."""
    columns = _columns_in(request, names)
    return bool(columns) and not all(_has(seen, column) for column in columns)
