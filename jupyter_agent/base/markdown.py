"""Escaping and sanitising text for Markdown."""

import re

_CODE = re.compile(r"(?s)((?<!`)(`+)(?!`).*?(?<!`)\2(?!`))")
_MATH = r"\$\$.+?\$\$|\$(?![\s$])(?:[^$\n\\]|\\.)*(?<!\s)\$(?![\d.,]*\d)"
_MATH_OR_PRICE = re.compile(rf"\\.|{_MATH}|(?P<price>\$)", re.DOTALL)
# The backslash is enough for GitHub. JupyterLab drops it, but never pairs signs across tags.
DOLLAR = r"<span>\$</span>"

_SYNTAX = re.compile(r"[\\`*\[\]|~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[#>]|^[-+=](?![\d.])")
_TYPED_MARKUP = re.compile(
    r"(?m)[\\`*~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|<(?=[A-Za-z/!?])|&(?=#?\w+;)|^[#=]|^-(?=-)"
)
# MathJax's ways to a link, a style or another extension.
_COMMANDS = r"(?:href|style|class|cssId|bbox|unicode|mmlToken|require|includegraphics|data)"
_TEX_COMMAND = re.compile(rf"\\({_COMMANDS})(?![A-Za-z])")
_ACTIVE = re.compile(rf"<[A-Za-z/!?]|!\[|\][(:]|\\{_COMMANDS}")
_NEEDS_SPACE = re.compile(r"<(?=[A-Za-z/!?])|!(?=\[)|\](?=[(:])")
_FETCHES = re.compile(r"(?i)//|<\w|img|url|click|\\|&|#\w+;")
_PLAIN_TARGET = r" *(?:https?://|mailto:|#|[\w./%-]+(?:[)#?\s]|$))"
_PROSE = re.compile(
    r"(?P<code>(?<!`)(?P<ticks>`+)(?!`)[^\n]*?(?<!`)(?P=ticks)(?!`))"
    r"|(?P<math>\$\$[^`]+?\$\$|\$(?![\s$])[^$`\n]*(?<!\s)\$(?![\d.,]*\d))"
    r"|(?P<tag></?(?:br|b|i|em|strong|sub|sup|span) ?/?>)"
    rf"|(?P<command>\\{_COMMANDS}(?![A-Za-z]))"
    # An escape, a web address in brackets, and a picture from the notebook's own folder.
    r"|(?P<harmless>\\[\\$]|<https?://[\w./%?=&#:~+-]+>|!\[[\w ,.-]*\]\(\w[\w./-]*\))"
    rf"|\\?<(?=[A-Za-z/!?])|\\?!(?=\[)|\\?`|\][(:](?!{_PLAIN_TARGET})"
)


def fenced(text: str, language: str = "") -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def escape_prices(markdown: str) -> str:
    """Jupyter would typeset the "84 and " of "$84 and $20" as a formula."""
    pieces = _CODE.split(markdown)
    prose, code = pieces[::3], [*pieces[1::3], ""]
    if sum(part.count("$") for part in prose) < 2:
        return markdown
    escaped = (_MATH_OR_PRICE.sub(lambda m: DOLLAR if m["price"] else m[0], p) for p in prose)
    return "".join(text + span for text, span in zip(escaped, code, strict=True))


def split_code(markdown: str) -> list[tuple[str, bool]]:
    """The pieces in order, each with whether it is between backticks."""
    return [(text, i % 3 == 1) for i, text in enumerate(_CODE.split(markdown)) if i % 3 != 2]


def as_text(value: str) -> str:
    """Markdown that shows `value` literally, on one line."""
    text = _SYNTAX.sub(r"\\\g<0>", " ".join(value.split()))
    return text.replace("<", "&lt;").replace("$", DOLLAR)


def quoted(label: str, text: str) -> str:
    """What the user typed, as a block quote that shows it literally, line by line."""
    literal = _TYPED_MARKUP.sub(
        lambda sign: "&lt;" if sign[0] == "<" else f"\\{sign[0]}", text.strip()
    )
    if literal.count("$") > 1:
        literal = literal.replace("$", DOLLAR)
    lines = f"**{label}:** {literal}".splitlines()
    return "  \n".join(f"> {line}".rstrip() for line in lines)


def sanitised(markdown: str) -> str:
    """The model's Markdown with no raw HTML, no script in a link, and nothing that is fetched.

    Renderers differ in what they take for a tag or an image. So outside code blocks, whatever
    could start one is defused, whether or not our own parser sees it.
    """
    if not _ACTIVE.search(markdown) and "mermaid" not in markdown:
        return markdown
    from markdown_it import MarkdownIt

    lines = re.split(r"\r\n?|\n", markdown)
    parts: list[str] = []
    done = 0
    for token in MarkdownIt("commonmark", {"html": False}).parse("\n".join(lines)):
        if token.map and (
            token.type == "fence" or (token.type == "code_block" and not token.level)
        ):
            start, end = token.map
            if re.search(r"(?m)^\s*(```+~|~~~+`)", token.content):
                continue  # JupyterLab would end the block at that line.
            if token.info:  # Some renderers take this line for prose, so only its language is kept.
                opening, fence, info = lines[start].partition(token.markup)
                lines[start] = opening + fence + re.split(r"[^\w+#. -]", info)[0]
            if "mermaid" in token.info and _FETCHES.search(token.content):
                lines[start] = lines[start].replace("mermaid", "text")  # JupyterLab draws these.
            if start > done:
                parts.append(_defused("\n".join(lines[done:start])))
            parts += lines[start:end]
            done = end
    if done < len(lines):
        parts.append(_defused("\n".join(lines[done:])))
    return "\n".join(parts)


def _defused(prose: str) -> str:
    def defuse(match: re.Match[str]) -> str:
        text = match[0]
        before = prose[prose.rfind("\n", 0, match.start()) + 1 : match.start()]
        after = prose[match.end() :].partition("\n")[0]
        if match["code"]:
            # In a table, a link or a formula, a renderer may not take it for code.
            if _ACTIVE.search(text) and re.search(r"[|$\\]|\]\(|\]:|://\S*$|www\.\S*$", before):
                return f"<code>{_entities(text.strip('`'))}</code>"
            return text if not ("|" in text and _ACTIVE.search(text)) else _entities(text)
        if match["math"]:  # Spaces mean nothing to TeX.
            return _TEX_COMMAND.sub(r"\\backslash \1", _NEEDS_SPACE.sub(r"\g<0> ", text))
        if match["tag"]:  # Alone on its line, it would start a block of raw HTML.
            return text if (before + after).strip(" \t>-+*.)0123456789") else _entities(text)
        if match["harmless"]:
            return text
        if match["command"]:
            return f"\\backslash {text[1:]}"
        return text[:-1].removeprefix("\\") + _entities(text[-1])

    return _PROSE.sub(defuse, prose)


def _entities(text: str) -> str:
    return re.sub(r"[^\w\s]|_", lambda m: "&lt;" if m[0] == "<" else f"&#{ord(m[0])};", text)
