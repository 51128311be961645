"""Changing a step's code so that its matplotlib figures show, with all their characters.

Models choose a backend for files out of habit, which in a cell hides every figure. And the
default font draws Chinese, Japanese and Korean as boxes. Both are put right in the code itself,
so that the cell draws the same figure without this package.
"""

import ast
import re
import sys
from collections.abc import Iterable, Mapping
from itertools import islice

from ...code.source import UNPARSABLE, parse_cell, split_at
from ...code.writing import text_code

FILE_BACKENDS = ("agg", "cairo", "pdf", "pgf", "ps", "svg", "template")

_CHOICE = re.compile(
    rf"(?i)((matplotlib|mpl)\.use|[\w.]+\.switch_backend)\('({'|'.join(FILE_BACKENDS)})'.*\)"
)

SAMPLED_ROWS, SAMPLED_COLUMNS = 200, 100
_CJK = re.compile("[\u3000-\u30ff\u3400-\u9fff\uac00-\ud7a3\uff01-\uff9f]")
_DRAWS = re.compile(r"\b(plt|sns|pyplot|seaborn)\.|\.(plot|hist|boxplot)\b")
_SETS_FONTS = re.compile(r"rcParams|\.(rc|set_theme|set_style|rcdefaults)\(|sns\.set\(|style\.use")
_MISSING_GLYPH = re.compile(r"Glyph (\d+) .*missing from")
_INSTALL = (
    "No installed font has the Chinese, Japanese or Korean characters in this figure, so its "
    "picture shows boxes. Install Noto Sans CJK on the kernel's machine (on Debian or Ubuntu: "
    "apt install fonts-noto-cjk)"
)


def without_backend_choice(code: str) -> str:
    """The step's cell must not have it either, or Run All would hide the figures below."""
    if ".use(" not in code and "switch_backend" not in code:
        return code
    try:
        statements = ast.parse(code).body
    except UNPARSABLE:
        return code
    for statement in reversed(statements):
        if _CHOICE.fullmatch(ast.unparse(statement)):
            before, _, after = split_at(code, statement)
            if before.rstrip(" ").endswith(";"):
                code = before.rstrip("; ") + after
            else:
                code = before + re.sub(r"\A *(; *|(#.*)?\n?)", "", after)
    return code.strip("\n") or "pass"


def with_font_choice(code: str, variables: Mapping[str, object]) -> str:
    """Choose a font if the code draws, and it or the data that it names has such characters."""
    if not _DRAWS.search(code):
        return code
    names = set(re.findall(r"\w+", code)) & variables.keys()
    text = code + "".join(_labels_in(variables[name]) for name in names)
    characters = set(_CJK.findall(text))
    if not characters or (_is_set_up_for(characters) and not _SETS_FONTS.search(code)):
        return code
    font = _font_with(characters)
    tree = parse_cell(code)
    if not font or font in code or tree is None or code.startswith("%%"):
        return code
    # Just before the drawing begins, since a theme that is set earlier replaces the font.
    first = next(filter(_draws, tree.body), None)
    if first is None or first.col_offset or getattr(first, "decorator_list", None):
        return code
    lines, place = code.split("\n"), first.lineno - 1
    changed = "\n".join([*lines[:place], _choice_of(font), *lines[place:]])
    return changed if parse_cell(changed) else code


def _draws(statement: ast.stmt) -> bool:
    code = ast.unparse(statement)
    is_setting = isinstance(statement, ast.Expr | ast.Assign) and _SETS_FONTS.search(code)
    return bool(_DRAWS.search(code)) and not is_setting


def advice_on_boxes(printed: str) -> tuple[str, str]:
    """After matplotlib has warned of missing characters: what to tell the model, and the user."""
    missing = "".join(
        chr(int(number)) for number in _MISSING_GLYPH.findall(printed) if len(number) < 6
    )
    characters = set(_CJK.findall(missing))
    if not characters:
        return "", ""
    if font := _font_with(characters):
        return f"Some labels are boxes. Draw the figure again, after:\n{_choice_of(font)}", ""
    import matplotlib

    to_user = f"{_INSTALL}, delete the fontlist file in {matplotlib.get_cachedir()}, and restart."
    return "Some labels are boxes, as no installed font has them. The user has been told.", to_user


def missing_font_for_pictures(text: str) -> str:
    """For a chart's saved picture, which takes any installed font by itself."""
    characters = set(_CJK.findall(text))
    if not characters:
        return ""
    from matplotlib import font_manager

    if any(_has(path, characters) for path in font_manager.findSystemFonts()):
        return ""
    return f"{_INSTALL}, and restart."


def _choice_of(font: str) -> str:
    families = f'["DejaVu Sans", {text_code(font)}]'
    return f'import matplotlib\nmatplotlib.rcParams["font.family"] = {families}'


def _labels_in(value: object) -> str:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.DataFrame):
        return str(value.iloc[:SAMPLED_ROWS, :SAMPLED_COLUMNS].to_csv())
    if pandas and isinstance(value, pandas.Series):
        return str(value.iloc[:SAMPLED_ROWS].to_csv())
    if type(value) in (list, tuple, dict):
        assert isinstance(value, Iterable)
        return "".join(item for item in islice(value, SAMPLED_ROWS) if type(item) is str)
    return ""


def _is_set_up_for(characters: set[str]) -> bool:
    """Whether the user has already chosen a font that has them."""
    from matplotlib import font_manager, rcParams

    fonts = (font_manager.FontProperties(family=[name]) for name in rcParams["font.family"])
    return any(_has(font_manager.findfont(font), characters) for font in fonts)


def _font_with(characters: set[str]) -> str:
    from matplotlib import font_manager

    # matplotlib's "Last Resort" has every character, each as a box.
    fonts = [font for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name]
    fonts.sort(key=lambda font: ("Sans" not in font.name, "Mono" in font.name, font.name))
    return next((font.name for font in fonts if _has(font.fname, characters)), "")


def _has(path: str, characters: set[str]) -> bool:
    from matplotlib import font_manager

    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):  # It was deleted, or isn't a font that FreeType reads.
        return False
    return all(font.get_char_index(ord(character)) for character in characters)
