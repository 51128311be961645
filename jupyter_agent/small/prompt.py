"""The prompt for a small model: short, with worked examples in a prefix that never changes."""

from collections.abc import Mapping
from typing import Any

from ..agent.messages import Message
from ..data.describe import column_hints, is_frame
from ..markdown import fenced

MAX_FRAMES = 3
MAX_COLUMNS = 25

SYSTEM = "Answer with short pandas code. The data is loaded. Use only the columns listed."

_TABLE = """Table `df`, columns:
'city' (text: 'Oslo', 'Lima')
'channel' (text: 'web', 'shop')
'price' (number)"""

_EXAMPLES = [
    (
        f"{_TABLE}\n\nWhich city has the lowest average price? Plot it.",
        "by_city = df.groupby('city')['price'].mean()\n"
        "print(by_city)\n"
        "print('Lowest:', by_city.idxmin())\n"
        "by_city.plot.bar(title='Average price')",
    ),
    (
        "split that by channel as well",
        "table = df.groupby(['city', 'channel'])['price'].mean().unstack()\n"
        "print(table)\n"
        "table.plot.bar(title='Average price')",
    ),
    ("thanks!", None),
    (
        "How many web orders cost more than 5?",
        "count = len(df[(df['channel'] == 'web') & (df['price'] > 5)])\nprint(count)",
    ),
]
_SMALL_TALK = "Glad to help. What would you like to know?"


def examples() -> list[Message]:
    turns = [Message("system", SYSTEM)]
    for question, code in _EXAMPLES:
        reply = _SMALL_TALK if code is None else fenced(code, "python")
        turns += [Message("user", question), Message("assistant", reply)]
    return turns


def frames_in(variables: Mapping[str, Any], words: set[str]) -> dict[str, Any]:
    """The frames that the words name or fit best, then the largest: those are the data."""
    frames = {name: value for name, value in variables.items() if is_frame(value)}

    def rank(name: str) -> tuple[bool, int, int]:
        columns = {str(column).lower() for column in frames[name].columns[:1000]}
        return name.lower() in words, len(columns & words), frames[name].size

    return {name: frames[name] for name in sorted(frames, key=rank, reverse=True)[:MAX_FRAMES]}


def schema(frames: Mapping[str, Any], question: str) -> str:
    tables = []
    for name, frame in frames.items():
        positions = sorted(
            range(frame.shape[1]),
            key=lambda i: str(frame.columns[i]).lower() not in question.lower(),
        )
        shown = frame.iloc[:, sorted(positions[:MAX_COLUMNS])]
        tables.append("\n".join([f"Table `{name}`, columns:", *column_hints(shown)]))
    return "\n\n".join(tables)
