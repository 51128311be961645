"""Finding secrets in a text, by their shape or by their context."""

import re
from collections.abc import Iterator
from itertools import islice

from .names import (
    HINT,
    certainty,
    is_mixed,
    is_placeholder,
    is_secret,
    is_secret_column,
    is_secret_name,
)

Span = tuple[int, int]

# Each pattern is keyed by a word that it needs, which is far quicker to look for. The group
# `secret` is the part to hide.
_PREFIXES = {
    "sk-": r"(?=[\w-]*(?:\d|[A-Za-z]{16}))[\w-]{20,}",
    "AKIA": r"[A-Z0-9]{16}\b",
    "ASIA": r"(?=[A-Z]*\d)[A-Z0-9]{16}\b",
    "AIza": r"[\w-]{35}",
    "eyJ": r"[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]*",
    "SG.": r"[\w-]{20,}\.[\w-]{20,}",
    "xox": r"[abeprs]-[\w-]{10,}",
    "dapi": r"[0-9a-f]{32}",
    "hf_": r"[A-Za-z0-9]{30,}",
    "npm_": r"[A-Za-z0-9]{36}",
    **dict.fromkeys(("sk_live_", "rk_live_", "sk_test_", "whsec_"), r"\w{16,}"),
    **dict.fromkeys(("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "gsk_"), r"\w{30,}"),
    **dict.fromkeys(("glpat-", "pypi-AgE", "ya29.", "GOCSPX-"), r"[\w-]{20,}"),
    "xai-": r"[A-Za-z0-9]{40,}",
}
_QUOTED = r"""(?P<quote>["'])(?P<secret>[^"'\n]{1,500})(?P=quote)"""
# A proxy's address needs no scheme.
_PROXY_LOGIN = r"""(?i)_proxy\W{1,6}[^\s/:@'"]{1,100}:(?!//)(?P<secret>[^\s'"]{1,1000})@"""
_FORMS = {
    **{start: rf"\b(?P<secret>{re.escape(start)}{rest})" for start, rest in _PREFIXES.items()},
    "PRIVATE KEY": r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?P<secret>[\w\s+/=\\:,]{16,})",
    "hooks.slack": r"hooks\.slack\.com/services/(?P<secret>[\w/]{20,})",
    "://": r"""://[^\s/:,'"]{0,100}:(?!\d+[/?,])(?P<secret>[^\s'"]{1,1000})@""",
    **dict.fromkeys(("_PROXY", "_proxy"), _PROXY_LOGIN),
    "earer ": r"\b[Bb]earer (?P<secret>(?![a-z]+\b(?!-))[\w.~+/=-]{8,})",
    "uthorization": r"""uthorization\W{1,6}(?:Bearer|Basic|[Tt]oken) (?P<secret>[\w.~+/=-]{6,})""",
    "auth": rf"""\bauth\W{{1,5}}[(\[][^,()\n]{{1,200}}, *{_QUOTED}""",
    "Auth(": rf"Auth\([^,()\n]{{1,200}}, *{_QUOTED}",
    "login": rf"\.login\([^,()\n]{{1,200}}, *{_QUOTED}",
    "login ": r"\blogin \S+\s+password (?P<secret>\S+)",
    "jdbc:oracle": r"jdbc:oracle:\w+:\w+/(?P<secret>[^\s@]{1,200})@",
    "mysql": r"""\bmysql\w*\b[^\n]{0,500}? -p["']?(?P<secret>[^\s"']+)""",
    "IDENTIFIED BY": rf"IDENTIFIED BY {_QUOTED}",
    "account.key.": rf"""account\.key\.[\w.-]+["'], *{_QUOTED}""",
    "value:": r"""name: \w*(?:PASSWORD|SECRET|TOKEN|API_KEY)\s+value: ["']?(?P<secret>[^\s"']+)""",
    "curl": r"""\bcurl\b[^\n]{0,500}? (?:-u|--user) ["']?[^\s:]+:(?P<secret>[^\s"']+)""",
}
_FORM_PATTERNS = {word: re.compile(form) for word, form in _FORMS.items()}

_MAX_NAME = 60
_NAME_START = re.compile(r"(?:(?<=\\[nrt])|(?<![\w\\-]))[\w-]*\Z")
_NAME_REST = re.compile(rf"[\w-]{{0,{_MAX_NAME}}}")
_TEXT = r"""[bru]?(?P<quote>\\?["'])(?P<quoted>(?:(?!(?P=quote)).){1,2000})(?P=quote)"""
_ASSIGNED = re.compile(
    r"""(?:\\?["'])?\]?(?:: str)?(?P<sign>[ \t]*(?::|<-|=>|=(?!=))[ \t]*)"""
    rf"""(?:{_TEXT}|(?P<braced>(?<==)\{{[^}}\n]+\}})|(?P<bare>(?:(?!\\[nr])[^\s"'`]){{1,2000}}))"""
)
_FLAG_VALUE = re.compile(rf"""(?P<sign> +)(?:{_TEXT}|(?P<bare>[^\s"'-][^\s"']{{0,2000}}))""")
_PAIRED = re.compile(rf"""["'](?P<sign>, *){_TEXT}\)""")
_PAIR_START = re.compile(
    r"""(?:(?<![\w\]])|getenv|putenv|environ\.get|setdefault|\.option|\.config|\.set|\.setProperty)\(["']\Z"""
)
_IN_SQL = re.compile(rf"(?P<sign> ){_TEXT}")
_BESIDE = re.compile(r"""(?:[ \t:*`"']|(?<= )is(?= ))+((?:[^\s`"'*]+[ \t]*){1,20})""")
_LAST_CELL = re.compile(r"(?m) *[,;|] *([^\s,;|]+)[ |\r]*$")
_ELEMENT = re.compile(r"(?P<sign>>)(?P<quoted>[^<>\n]{1,2000})</")
# Where the next setting of a connection string or a query begins.
_NEXT_SETTING = re.compile(r"[;&,](?=[\w ]+=)|[;,)\]}]+$|</")
_EXPRESSION = re.compile(r"[A-Za-z_][\w.]*[(\[].*|[a-z_]+(\.[A-Za-z_]+)+|[(\[{].*|[fr]|lambda")
_TYPE = re.compile(r"(str|int|bytes|bool|float|dict|list|tuple|set|DataFrame|Series|\w+\.\w+)\W*")
_STRING_OR_COMMENT = re.compile(
    r"""(?s:'''.*?'''|\"\"\".*?\"\"\")|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|#.*"""
    r"""|(?m:^[ \t]*[%!].*)"""
)

_LABEL = re.compile(r"""\s*["']?([^\W\d][\w .:/-]*|\.\.\.|\\)?["']?\s*""")
_SEPARATORS = ("\t", "┆", "│", "|", ";", ",")
_LINE = re.compile(r"[^\n]*\n?")


def find_secrets(text: str, *, is_python: bool = False) -> list[Span]:
    """The secrets' spans, in order. In Python, a secret can only be in a string or a comment."""
    spans = {*_by_form(text), *_by_name(text)}
    if is_python and spans:
        written = [found.span() for found in _STRING_OR_COMMENT.finditer(text)]
        spans = {span for span in spans if any(start <= span[0] < end for start, end in written)}
    return sorted(spans)


def _by_form(text: str) -> Iterator[Span]:
    for word, form in _FORM_PATTERNS.items():
        for found in form.finditer(text) if word in text else ():
            if not is_placeholder(found["secret"]):
                yield found.span("secret")


def _by_name(text: str) -> Iterator[Span]:
    # Some letters grow longer in lower case, which would shift every place after them.
    lower = text.replace("İ", "I").lower()
    end = checked_until = 0
    for hint in HINT.finditer(lower):
        if hint.start() < end:
            continue
        before = _NAME_START.search(text, max(hint.start() - _MAX_NAME, 0), hint.start())
        rest = _NAME_REST.match(text, hint.start())
        assert rest
        start, end = before.start() if before else hint.start(), rest.end()
        if not certainty(name := text[start:end]):
            continue
        as_field = f"{text[start - 1 : end + 1]}:"
        if name == "key" and text.count(as_field, max(start - 2000, 0), end + 2000) > 1:
            continue  # Each record has its own key.
        if span := _value_of(name, text, start, end):
            yield span
        elif start >= checked_until and (cells := _column_under(text, start, end)):
            checked_until = cells[-1][1]
            if is_secret_column(name, [text[a:b] for a, b in cells[:50]]):
                yield from (cell for cell in cells if is_secret("password", text[slice(*cell)]))
        elif is_secret_name(name):
            yield from _beside(text, start, end)


def _beside(text: str, start: int, end: int) -> Iterator[Span]:
    """In prose or in a printed row, with no sign between the name and its values."""
    opens_line = not text[max(start - 3, 0) : start].rpartition("\n")[2].strip("| ")
    found = (opens_line and _LAST_CELL.match(text, end)) or _BESIDE.match(text, end)
    if not found:
        return
    is_row = opens_line and text[end : end + 2] == "  "
    for word in islice(re.finditer(r"\S*[^\s.,;)]", found[1]), None if is_row else 1):
        if is_mixed(word[0]) and not _EXPRESSION.fullmatch(word[0]):
            yield found.start(1) + word.start(), found.start(1) + word.end()


def _value_of(name: str, text: str, start: int, end: int) -> Span | None:
    found = _ASSIGNED.match(text, end)
    if not found and name.startswith("--"):
        found = _FLAG_VALUE.match(text, end)
    elif not found and _PAIR_START.search(text, max(start - 15, 0), start):
        found = _PAIRED.match(text, end)
    elif not found and name in ("PASSWORD", "SECRET", "SESSION_TOKEN"):
        found = _IN_SQL.match(text, end)
    elif not found and text[start - 1 : start] == "<":
        found = _ELEMENT.match(text, end)
    if not found:
        return None
    groups = found.groupdict()
    if groups.get("braced"):  # ODBC's way to quote, or the field of an f-string.
        span = found.start("braced") + 1, found.end("braced") - 1
        inner = text[slice(*span)]
        is_field = certainty(inner) or re.fullmatch(r"\w{1,3}|\w+[.(\[].*", inner)
        return span if is_secret(name, inner) and not is_field else None
    value = found.span("quoted") if groups["quoted"] else _bare_value(name, found)
    return value if value and is_secret(name, text[slice(*value)]) else None


def _bare_value(name: str, found: re.Match[str]) -> Span | None:
    """None where the value is code, a type or the start of a sentence."""
    text, start, sign = found.string, found.start("bare"), found["sign"]
    value = _NEXT_SETTING.split(found["bare"])[0]
    end = start + len(value)
    if _EXPRESSION.fullmatch(value) or _TYPE.fullmatch(value):
        return None
    rest = re.split(r"""\\[nr]|[\r\n"']| #""", text[end : end + 200])[0].rstrip()
    if re.fullmatch(r"[A-Za-z_]+", value):
        is_argument = "=" in sign and rest.startswith((",", ")"))
        if is_argument or (certainty(value) and (sign != "=" or value.lower() == name.lower())):
            return None
        if ":" in sign and rest[:1] == " ":  # A passphrase of several words, if it has its line.
            begins_line = text[max(found.start() - 80, 0) : found.start()].rpartition("\n")[2]
            is_setting = begins_line.strip() == name and name.islower() and is_secret_name(name)
            return (start, end + len(rest)) if is_setting and not rest.endswith(".") else None
    return start, end


def _column_under(text: str, start: int, end: int) -> list[Span]:
    """The cells under this name, if it is in the header of a table."""
    first = text.rfind("\n", max(start - 2000, 0), start) + 1
    if start - first > 2000:
        return []
    header = text[first : first + 4000].partition("\n")[0]
    rows = islice(_LINE.finditer(text, first), 1, None)
    separator = next((sign for sign in _SEPARATORS if sign in header), None)
    if separator:
        labels = re.split(_either(separator), header)
        place = len(re.findall(_either(separator), header[: start - first]))
        is_whole = labels[place].strip(" \"'\r") == text[start:end]
        if is_whole and all(map(_LABEL.fullmatch, labels)):
            return list(_separated(rows, _either(separator), place, len(labels)))
        return []
    is_spaced = re.fullmatch(r"\s+\S.*|.*\S  .*", header) and header[: start - first].endswith(" ")
    if is_spaced and all(map(_LABEL.fullmatch, header.split())):
        return list(_aligned(rows, end - first, len(header.rstrip(" \\"))))
    return []


def _either(separator: str) -> str:
    return "[┆│]" if separator in "┆│" else re.escape(separator)


def _separated(rows: Iterator[re.Match[str]], sign: str, place: int, count: int) -> Iterator[Span]:
    cell = re.compile(rf"""[ ]*(?:"((?:[^"]|"")*)"|(.*?))[ \r]*(?:{sign}|$)""")
    for row in rows:
        if row[0].strip() and not re.search(r"\w", row[0]):
            continue  # A rule.
        cells = list(islice(cell.finditer(row[0].rstrip("\n")), count))
        if len(cells) < count or not re.search(sign, row[0]):
            return
        start, end = cells[place].span(1 if cells[place][1] else 2)
        if 0 <= start < end:
            yield row.start() + start, row.start() + end


def _aligned(rows: Iterator[re.Match[str]], edge: int, width: int) -> Iterator[Span]:
    """As pandas and R print a frame: each cell ends where its label does."""
    for row in rows:
        line = row[0].rstrip()
        if not line or len(line) > width + 3:
            return
        if line[edge : edge + 1] in ("", " ") and len(line) >= edge and line[edge - 1] != " ":
            yield row.start() + line.rfind(" ", 0, edge) + 1, row.start() + edge
