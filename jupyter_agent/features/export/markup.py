"""Markdown and HTML that anyone may have written, as HTML that runs and fetches nothing."""

import mimetypes
import re
from collections.abc import Callable
from html import escape
from pathlib import Path
from urllib.parse import unquote

import mistune
import nh3
from latex2mathml.converter import convert

from ...base.metadata import Cell
from .outputs import IMAGE_SUFFIXES, Image, image_in

#: From an image's address to the image, if it can be had without the network.
FindImage = Callable[[str], Image | None]

_MATH_TAGS = {
    *("math", "mi", "mn", "mo", "ms", "mtext", "mspace", "mrow", "mfrac", "msqrt", "mroot"),
    *("mstyle", "mpadded", "mphantom", "msub", "msup", "msubsup", "munder", "mover"),
    *("munderover", "mtable", "mtr", "mtd"),
}
_ATTRIBUTES = {
    **{tag: set(names) for tag, names in nh3.ALLOWED_ATTRIBUTES.items()},
    **{
        tag: {"display", "mathvariant", "stretchy", "accent", "linethickness"} for tag in _MATH_TAGS
    },
    "details": {"open"},
    "*": {"title", "style"},
}
_STYLES = {
    *("color", "background", "background-color", "font-weight", "font-style", "text-align"),
    *("text-decoration", "border", "border-bottom", "padding", "white-space", "vertical-align"),
}
_TAGS = nh3.ALLOWED_TAGS | _MATH_TAGS | {"tfoot"}
_HEADING = re.compile(r"(?m)^<(h[1-6])>(.*)(?=</\1>)")
# As Jupyter reads them, but for prices.
_INLINE_MATH = r"\$\$(?P<shown>[^$]+)\$\$|\$(?P<within>[^\s$](?:[^$\n]*[^\s$\\])?)\$(?!\d)"


def image_finder(cell: Cell, folder: Path) -> FindImage:
    """Attachments, and pictures under the notebook's folder."""

    def find(address: str) -> Image | None:
        name = unquote(address)
        if name.startswith("attachment:"):
            return image_in(cell.get("attachments", {}).get(name.removeprefix("attachment:"), {}))
        mime = mimetypes.guess_type(name)[0]
        try:
            path = (folder / name).resolve()
            if mime in IMAGE_SUFFIXES and path.is_relative_to(folder.resolve()) and path.is_file():
                return Image(mime, path.read_bytes())
        except (OSError, ValueError):
            pass
        return None

    return find


def inert(html: str, find_image: FindImage, *, with_styles: bool = False) -> str:
    """`with_styles` keeps style sheets, so the result must be kept apart from the page."""

    def attribute(tag: str, name: str, value: str) -> str | None:
        if name == "src":
            if value.startswith("data:image/"):
                return value
            return image.address if (image := find_image(value)) else None
        return None if name == "href" and re.match(r"(?i)\W*d\s*a\s*t\s*a\s*:", value) else value

    named = {"*": _ATTRIBUTES["*"] | {"id", "class"}} if with_styles else {}
    return nh3.clean(
        html,
        tags=_TAGS | {"style"} if with_styles else _TAGS,
        clean_content_tags={"script"} if with_styles else {"script", "style"},
        attributes=_ATTRIBUTES | named,
        attribute_filter=attribute,
        url_schemes={"http", "https", "mailto", "data", "attachment"},
        filter_style_properties=None if with_styles else _STYLES,
    )


def from_markdown(markdown: str, find_image: FindImage, *, typeset: bool = True) -> str:
    """Unless it is `typeset`, a formula is its LaTeX in a `var` element."""
    renderer = mistune.HTMLRenderer(escape=False, allow_harmful_protocols=True)  # See `inert`.
    render = mistune.create_markdown(renderer=renderer, plugins=["table", "strikethrough"])
    read_formula = _read_formula if typeset else _keep_formula
    render.inline.register("formula", _INLINE_MATH, read_formula, before="link")
    return _HEADING.sub(_with_anchor, inert(str(render(markdown)), find_image))


def _with_anchor(heading: re.Match[str]) -> str:
    """As Jupyter names it, for a table of contents. No heading can pass for a cell."""
    anchor = re.sub(r"<[^>]*>|[\"=<>]", "", heading[2]).replace(" ", "-")
    return f'<{heading[1]} id="{anchor}">{heading[2]}'


def _read_formula(_: object, found: re.Match[str], state: mistune.InlineState) -> int:
    html = mathml(found["shown"] or found["within"], is_block=bool(found["shown"]))
    state.append_token({"type": "inline_html", "raw": html or escape(found[0])})
    return found.end()


def _keep_formula(_: object, found: re.Match[str], state: mistune.InlineState) -> int:
    latex = escape(found["shown"] or found["within"])
    state.append_token({"type": "inline_html", "raw": f"<var>{latex}</var>"})
    return found.end()


def mathml(latex: str, *, is_block: bool = False) -> str:
    """Empty if the LaTeX has a mistake. The result is not yet `inert`."""
    try:
        return convert(latex, display="block" if is_block else "inline")
    except Exception:  # It has a class of error for each mistake, with no common base.
        return ""


def has_content(html: str) -> bool:
    """Whether anything is left to see, once scripts and frames are gone."""
    return bool(nh3.clean(html, tags=set()).strip()) or bool(re.search(r"<img[^>]* src=", html))
