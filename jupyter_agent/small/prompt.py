"""The prompt for a small model: short, with worked examples in a prefix that never changes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..agent.messages import Message
from ..data.describe import column_hints, is_frame
from ..data.values import label
from ..markdown import fenced

MAX_FRAMES = 3
MAX_COLUMNS = 25

SYSTEM = "Answer with short pandas code. The data is loaded. Use only the columns listed."

# Two tables, and neither is `df`: shown only one, the model copies its name.
_ORDERS = """Table `orders`, columns:
'city' (text: 'Oslo', 'Lima')
'channel' (text: 'web', 'shop')
'price' (number)"""
_OF_ORDERS = [
    (
        "Which city has the lowest average price? Plot it.",
        "by_city = orders.groupby('city')['price'].mean()\n"
        "print(by_city)\n"
        "print('Lowest:', by_city.idxmin())\n"
        "by_city.plot.bar(title='Average price')",
    ),
    (
        "split that by channel as well",
        "table = orders.groupby(['city', 'channel'])['price'].mean().unstack()\n"
        "print(table)\n"
        "table.plot.bar(title='Average price')",
    ),
]
_TREES = """Table `trees`, columns:
'kind' (text: 'oak', 'elm')
'height' (number)"""
_OF_TREES = [
    (
        "How many oaks are higher than 5?",
        "count = len(trees[(trees['kind'] == 'oak') & (trees['height'] > 5)])\nprint(count)",
    ),
    ("How many trees are there of each kind?", "print(trees['kind'].value_counts())"),
]
_SMALL_TALK = [
    Message("user", "good morning"),
    Message("assistant", "Hello! What would you like to know?"),
]


def _introduction(tables: str) -> list[Message]:
    # In a turn of their own: beside them, even a greeting is answered with code.
    return [Message("user", tables), Message("assistant", "Ready.")]


def _turns(worked: Sequence[tuple[str, str]]) -> Iterator[Message]:
    for question, code in worked:
        yield Message("user", question)
        yield Message("assistant", fenced(code, "python"))


#: It never changes, so the engine reads it once.
OPENING = [
    Message("system", SYSTEM),
    *_introduction(_ORDERS),
    *_SMALL_TALK,
    *_turns(_OF_ORDERS),
    *_introduction(_TREES),
    *_turns(_OF_TREES),
]


def conversation(tables: str, worked: Sequence[tuple[str, str]], question: str) -> list[Message]:
    """The tables come before the turns, so that a follow-up finds them in the engine's cache."""
    introduction = _introduction(tables or "No table is loaded.")
    return [*OPENING, *introduction, *_turns(worked), Message("user", question)]


def frames_in(
    variables: Mapping[str, Any], words: set[str], most: int = MAX_FRAMES
) -> dict[str, Any]:
    """The frames that the words name or fit best, then the largest: those are the data."""
    frames = {name: value for name, value in variables.items() if is_frame(value)}

    def rank(name: str) -> tuple[bool, int, int]:
        columns = {str(column).lower() for column in frames[name].columns[:1000]}
        return name.lower() in words, len(columns & words), frames[name].size

    return {name: frames[name] for name in sorted(frames, key=rank, reverse=True)[:most]}


def schema(
    frames: Mapping[str, Any], question: str, knows: Callable[[str], bool] | None = None
) -> str:
    """With `knows`, it has no value, and only the columns whose labels that accepts."""
    tables = []
    for name, frame in frames.items():
        positions = sorted(
            (i for i, name in enumerate(frame.columns) if not knows or knows(label(name))),
            key=lambda i: str(frame.columns[i]).lower() not in question.lower(),
        )
        shown = frame.iloc[:, sorted(positions[:MAX_COLUMNS])]
        tables.append(
            "\n".join([f"Table `{name}`, columns:", *column_hints(shown, with_values=not knows)])
        )
    return "\n\n".join(tables)
