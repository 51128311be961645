"""What a chart says of its first data alone: a title such as "Sales peaked in May", and its marks.

The cell shows those only while its table is unchanged. It checks that itself, in plain code.
"""

import re
import zlib

from ...base.ranking import stem
from ...code.writing import call
from .labels import title_of
from .roles import Roles
from .table import Table, unchanged_name

_NEUTRAL = (
    "a across and by each for of over per the versus vs chart distribution time trend "
    "hourly daily weekly monthly quarterly yearly"
)
_TEXT = '.to_csv(index=False, float_format="%.8g", lineterminator="\\n")'


def is_neutral(title: str, roles: Roles) -> bool:
    """Whether it only names what is drawn. Any other word may be true of this data alone."""
    names = [title_of(roles, ""), *(field.words for field in roles.fields), *roles.measured]
    if roles.agg == "mean":
        names.append("average")
    return _stems(title) <= _stems(" ".join([_NEUTRAL, *names]))


def _stems(text: str) -> set[str]:
    return {stem(word) for word in re.findall(r"[^\W_]+|[^\w\s,.:()/-]", text.casefold())}


def check_code(table: Table) -> str:
    """Sets the variable that says whether the table is still the one that was planned."""
    data = f"{table.name}{_TEXT}.encode()"
    checksum = eval(f"zlib.crc32({data})", {"zlib": zlib, table.name: table.frame})
    return (
        "# What this chart says of these very figures is left out once they change.\n"
        f"{unchanged_name(table.name)} = {checksum} == {call('zlib.crc32', data)}"
    )
