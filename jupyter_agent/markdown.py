"""Putting text into Markdown so that it stays what it is."""

import re

_CODE = re.compile(r"(?s)((?<!`)(`+)(?!`).*?(?<!`)\2(?!`))")
_MATH = r"\$\$.+?\$\$|\$(?![\s$])(?:[^$\n\\]|\\.)*(?<!\s)\$(?![\d.,]*\d)"
_MATH_OR_PRICE = re.compile(rf"\\.|{_MATH}|(?P<price>\$)", re.DOTALL)
# The backslash is enough for GitHub. JupyterLab drops it, but never pairs signs across tags.
_DOLLAR = r"<span>\$</span>"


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
    escaped = (_MATH_OR_PRICE.sub(lambda m: _DOLLAR if m["price"] else m[0], p) for p in prose)
    return "".join(text + span for text, span in zip(escaped, code, strict=True))
