"""An answer's Markdown: finding its prose, and adding and removing our links and marks."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

NOTE = "(not traced to code)"
# Of the tags that stand out, <sup> is the one that GitHub, JupyterLab and nbconvert all keep.
_MARK = f"<sup> {NOTE}</sup>"
# Invisible. It keeps a bracket from joining what is beside it: `![` or, within a word, `**[`.
_JOINER = "\u2060"
_JOINS_BEFORE = re.compile(r"(?:[!\]\\]|[^\W_][*_~]+)\Z")
_JOINS_AFTER = re.compile(r"[*_~]+[^\W_]")
_LINK = re.compile(
    rf"{_JOINER}?\[((?:[^\[\]\n]|\[[^\[\]\n]{{0,99}}\]){{1,600}})\]\(#cell-id=([^()\s]*)\){_JOINER}?"
)

BLANK = "\0"

_FENCE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?!.*`)|~{3,})")
_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")
_MARKER = re.compile(
    r"(?m)^[ \t>#*_+-]{0,20}(?:\(?\d{1,2}[.)](?=[\s*])|(?<=# )\d\.\d(?:\.\d)?(?= [A-Z]))"
    r"|^ {0,3}\[[^\]^\n]+\]: .*"
)
_INLINE = re.compile(
    r"(?<![`\\])(?P<ticks>`{1,5})(?!`)(?P<code>(?:[^\n]|\n(?!\n)){1,1000}?)(?<!`)(?P=ticks)(?!`)"
    r"|(?P<formula>\$\$(?s:.){1,2000}?\$\$|\\{1,2}\[(?s:.){1,2000}?\\\]|\\{1,2}\(.{1,500}?\\\))"
    r"|(?P<math>(?<!\\)\$(?![\s$])(?:[^$\n\\]|\\.){1,500}(?<!\s)\$(?![\d.,]*\d))"
    r"|(?P<image>!)?\[(?P<label>(?:[^\[\]\n]|\[[^\[\]\n]{0,99}\]){0,500})\]"
    r"(?:\((?:[^()\n]|\([^()\n]{0,500}\)){0,2000}\)|\[[^\[\]\n]{0,99}\])"
    r"|<a\b[^<>]{0,2000}>(?P<anchor>[^<]{0,500})</a>"
    r"|<(?P<tag>pre|code|sup|sub|style|script)\b(?s:.){0,5000}?</(?P=tag)>|<!--(?s:.){0,5000}?-->"
    r"|</?[A-Za-z][\w-]{0,20}(?:\s+[\w-]{1,40}=[^<>]{0,2000})?\s?/?>"
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|@cell:[\w-]+"
    r"|(?:https?://|www\.)[^\s<>|]+|&#?\w{1,10};|\[\^\w+\]|\[\d{1,2}\]"
    r"|(?<![\w./@-])[\w./-]{1,200}(?:@\w[\w.-]+|\.(?:csv|tsv|xlsx?|json|parquet|png|txt|py|pdf)\b)"
)
_LONE_NUMBER = re.compile(r" ?[-−+]?[$€£]?[\d.][\d.,]*(?:e[-+]?\d+)?%? ?|\d{4}-\d\d(?:-\d\d)?")
# The rest of a formula's numbers are its exponents and constants.
_RESULT = re.compile(
    r"(?<![_{]\w)(?:[=<>]|\\approx|\\[lg]eq?|\\pm|^\$) ?-?\d(?:[\d.,]|\{,\})*+"
    r"(?:\\%| ?\\times ?10\^\{?-?\d+\}?)?(?! ?[-+/^*])"
)


def with_emphasis(markdown: str, start: int, end: int) -> tuple[int, int]:
    """Bold within a word, as Chinese has it, can't hold a link in nbconvert. A link can hold it."""
    for stars in ("***", "**", "*"):
        left, right = start - len(stars), end + len(stars)
        if left >= 0 and markdown[left:start] == markdown[end:right] == stars:
            beside = markdown[max(left - 1, 0) : left] + markdown[right : right + 1]
            if any(map(str.isalpha, beside)):
                return left, right
    return start, end


def linked(markdown: str, start: int, end: int, cell: str) -> str:
    joiner = _JOINER if _JOINS_BEFORE.search(markdown[max(start - 5, 0) : start]) else ""
    link = f"[{markdown[start:end]}](#cell-id={quote(cell, safe='')})"
    return joiner + link + _joiner_after(markdown, end)


def marked(markdown: str, start: int, end: int) -> str:
    # Text on the closing line of a displayed formula would stop GitHub from typesetting it.
    gap = "\n" if markdown.endswith("\n$$", start, end) else ""
    return markdown[start:end] + gap + _MARK + _joiner_after(markdown, end)


def _joiner_after(markdown: str, end: int) -> str:
    return _JOINER if _JOINS_AFTER.match(markdown, end) else ""


def links_in(markdown: str) -> list[tuple[str, str]]:
    """Each link's text and its cell."""
    return [(text, unquote(cell)) for text, cell in _LINK.findall(markdown)]


def unmarked(markdown: str) -> str:
    """The answer as the model wrote it."""
    markdown = re.sub(rf"(?:(?<=\n\$\$)\n)?{re.escape(_MARK)}{_JOINER}?", "", markdown)
    return _LINK.sub(r"\1", markdown)


@dataclass(frozen=True)
class Atom:
    """Code, a formula or a link: marks go around it, never in it."""

    start: int
    end: int
    linkable: bool


def read_prose(markdown: str) -> tuple[str, list[Atom]]:
    """`markdown` with all but its text blanked, character for character."""
    atoms = []

    def inline(match: re.Match[str]) -> str:
        kept: list[tuple[int, int]] = []
        if match["code"] and _LONE_NUMBER.fullmatch(match["code"]):
            kept = [match.span("code")]
        elif match["math"] or match["formula"]:
            at = match.start()
            results = _RESULT.finditer(match[0])
            kept = [(at + m.start() + m[0].startswith("$"), at + m.end()) for m in results]
        elif match["label"] and not match["image"] and "/" not in match["label"]:
            kept = [match.span("label")]
        elif match["anchor"]:
            kept = [match.span("anchor")]
        if kept:
            linkable = bool(match["code"] or match["math"]) and not {"[", "]"} & set(match[0])
            atoms.append(Atom(*match.span(), linkable))
        text = [BLANK] * len(match[0])
        for start, end in kept:
            text[start - match.start() : end - match.start()] = match.string[start:end]
        return "".join(text)

    prose = _MARKER.sub(lambda m: BLANK * len(m[0]), _without_code_blocks(markdown))
    return _without_ranks(_INLINE.sub(inline, prose)), atoms


def _without_code_blocks(markdown: str) -> str:
    lines = []
    fence = ""
    may_indent, in_list = True, False
    for line in markdown.split("\n"):
        indented = line.startswith(("    ", "\t"))
        is_code = True
        if fence:
            closing = line.strip(" \t>\r")
            fence = "" if closing.startswith(fence) and not closing.strip(fence[0]) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif not (indented and may_indent and not in_list):
            is_code = False
            may_indent = not line.strip()
            in_list = bool(_ITEM.match(line)) or (in_list and not line[:1].strip())
        lines.append(BLANK * len(line) if is_code else line)
    return "\n".join(lines)


def _without_ranks(prose: str) -> str:
    """A table's first column of 1, 2, 3 is a list's markers."""

    def table(match: re.Match[str]) -> str:
        first = re.compile(r"(?m)^(\|[ *]*)(\d+)(?=[ *]*\|)")
        ranks = [rank for _, rank in first.findall(match[0])]
        if len(ranks) < 2 or ranks != [str(n + 1) for n in range(len(ranks))]:
            return match[0]
        return first.sub(lambda m: m[1] + BLANK * len(m[2]), match[0])

    return re.sub(r"(?m)(?:^\|.*\n?)+", table, prose)
