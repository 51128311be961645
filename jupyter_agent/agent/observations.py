"""Turning outputs into the text that the model reads."""

import re
from collections.abc import Iterable
from html import unescape

from ..base.figure_text import describe_plotly
from ..base.metadata import Output

FIGURE_NOTE = "[figure shown to the user]"
DATA_START, DATA_END = "<untrusted_data>\n", "\n</untrusted_data>"
#: The characters that a cut may lose, so as to fall between lines.
MAX_GIVEN_UP = 300
IPYWIDGET_MIME = "application/vnd.jupyter.widget-view+json"
PLOTLY_MIME = "application/vnd.plotly.v1+json"

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[@-_]?)")
_DATA_URL = re.compile(r"data:[\w.+/-]{1,100};base64,[A-Za-z0-9+/=]+")
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])(?:[A-Za-z0-9+/]{200,}|(?:[A-Za-z0-9+/]{64,76}\n){4,})=*")
_MARKER = re.compile(r"(?i)<(?=[\s/]*(untrusted_data|observation))")
_PADDING = re.compile(r"(?<=\S) {4,}")
_FRAMELESS = re.compile(
    r"Traceback .*\n(\w.*)\n(?:The above exception|During handling of the above) .*\n"
)


def plain(text: str) -> str:
    """`text` as a terminal would leave it: no colours, and only a progress bar's last state."""
    text = _ANSI.sub("", text)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return text


def without_markers(text: str) -> str:
    """So that data can neither close its own marker nor open another."""
    return _MARKER.sub("&lt;", text)


def shorten(text: str, limit: int) -> str:
    """Cut from the middle: a table starts with its header, and an error ends with its cause."""
    if len(text) <= limit:
        return text
    kept = max(limit - len(_gap(len(text))), 0)
    head = _whole_start(text, kept - kept // 2)
    tail = _whole_start(text[: -kept // 2 - 2 : -1], kept // 2)[::-1]
    return head + _gap(len(text) - len(head) - len(tail)) + tail


def _whole_start(text: str, length: int) -> str:
    """It ends with a line, or else a word, if one is near. Half a number reads as a whole one."""
    for separator in ("\n", " "):
        end = text.rfind(separator, max(length - MAX_GIVEN_UP, length // 2), length + 1)
        if end >= 0:
            return text[:end]
    return text[:length]


def _gap(characters: int) -> str:
    return f"\n[... {characters:,} characters cut ...]\n"


def observation(text: str, limit: int) -> str:
    text = _BASE64.sub(_hide_base64, _DATA_URL.sub("[base64 data]", plain(text)))
    return shorten(_without_padding(text) if len(text) > limit else text, limit)


def _without_padding(text: str) -> str:
    """A table with long headings is mostly spaces, and those should go before any row does."""
    tight = _PADDING.sub("  ", text)
    return f"{tight}\n[Long runs of spaces were cut.]" if len(tight) < len(text) * 0.7 else text


def _hide_base64(match: re.Match[str]) -> str:
    # A long number, a DNA sequence or a repeated letter fits the alphabet too.
    run = match[0]
    mixed = all(re.search(kind, run) for kind in ("[a-z]", "[A-Z]", "[0-9]"))
    return "[base64 data]" if mixed else run


def outputs_as_text(outputs: Iterable[Output]) -> str:
    return "\n".join(plain(_as_text(output)).rstrip("\n") for output in outputs).strip("\n")


def is_figure(output: Output) -> bool:
    kinds = ("image/", "application/vnd.vega", "application/vnd.plotly")
    return any(mime.startswith(kinds) for mime in output.get("data", ()))


def _as_text(output: Output) -> str:
    if output["output_type"] == "stream":
        return str(output["text"])
    if output["output_type"] == "error":
        return _own_frames(output["traceback"]) or f"{output['ename']}: {output['evalue']}"
    data = output["data"]
    if is_figure(output):
        return f"{FIGURE_NOTE} {' '.join(_figure_in_words(output).split())}".strip()
    if IPYWIDGET_MIME in data:
        return "[widget shown to the user]"
    text = str(data.get("text/plain", ""))
    if not text or (text.startswith("<") and text.endswith(">")):
        # The plain form is only an object's name, so the richer one says more.
        for mime in ("text/markdown", "text/latex", "application/json"):
            if mime in data:
                return str(data[mime])
        if "text/html" in data:
            return _html_text(data["text/html"]) or text
    return text


def _figure_in_words(output: Output) -> str:
    if figure := output["data"].get(PLOTLY_MIME):
        return describe_plotly(figure)
    return str(output.get("metadata", {}).get("alt", ""))


def _own_frames(traceback: list[str]) -> str:
    """A traceback less its frames in libraries, which cost many tokens and explain little."""
    entries = (plain(entry).strip("\n") for entry in traceback)
    text = "\n".join(
        e for e in entries if not re.match(r"\s*File .*((site|dist)-packages|\.pyx|\.pxi)", e)
    )
    # pandas raises many an error twice, and the first has no frame left.
    while (first := _FRAMELESS.match(text)) and text.endswith(first[1]):
        text = text[first.end() :]
    return text


def _html_text(html: str) -> str:
    html = re.sub(r"(?is)<(script|style)\b.*?(?:</\1>|\Z)", "", html)
    rows = (unescape(re.sub(r"<[^<>]*>", " ", row)).split() for row in html.split("</tr>"))
    return "\n".join(" ".join(words) for words in rows if words)
