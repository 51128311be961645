"""What Chat Completions, the Responses API and the Messages API have in common."""

import base64
import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ..agent.events import TextDelta
from ..agent.messages import Message, ToolCall
from ..agent.model import Reply
from .providers import Provider

Json = dict[str, Any]


@dataclass(frozen=True)
class Target:
    """The provider and the model that a request is written for."""

    provider: Provider
    model: str
    origin: str

    def own_fields(self, message: Message) -> Mapping[str, Any]:
        return message.opaque.fields if message.opaque.origin == self.origin else {}


@dataclass
class Counts:
    """Usage as it was reported."""

    input: int
    output: int
    cached: int = 0
    cache_written: int = 0
    cost: float | None = None


@dataclass
class Reader(ABC):
    """Puts a reply together from the events of a stream."""

    target: Target
    complete: bool = False
    cut_off: bool = False
    counts: Counts | None = None
    text: str = ""
    #: About one for each token.
    events_read: int = 0
    _shown: int = field(default=0, repr=False)

    @abstractmethod
    def read(self, event: Json) -> Iterator[TextDelta]: ...

    @abstractmethod
    def read_whole(self, body: Json) -> Iterator[TextDelta]:
        """For a server that answers a request for a stream with plain JSON."""

    def read_done(self) -> None:  # noqa: B027
        """Called when the stream sends "[DONE]"."""

    @abstractmethod
    def reply(self) -> Reply: ...

    def _write(self, text: str) -> Iterator[TextDelta]:
        """Add to the text. Some servers leave the reasoning in it, between <think> tags."""
        self.text += text
        start = self.text[:50].lstrip()
        if "<think>".startswith(start):
            return
        if start.startswith("<think>"):
            first = self.text.index("<think>") + len("<think>")
            end = self.text.find("</think>")
            last = end if end >= 0 else len(self.text) - len("</think>")
            if last > max(self._shown, first):
                yield TextDelta(text=self.text[max(self._shown, first) : last], reasoning=True)
                self._shown = last
            if end < 0:
                return
            self._shown = max(self._shown, end + len("</think>"))
        if fresh := self.text[self._shown :]:
            self._shown = len(self.text)
            yield TextDelta(text=fresh)

    @property
    def content(self) -> str:
        text = re.sub(r"(?s)\A\s*<think>.*?(</think>\s*|\Z)", "", self.text)
        if "<think>" not in self.text:  # Some chat templates write the opening tag themselves.
            text = re.sub(r"(?sm)\A.*?^</think>$\s*", "", text)
        return whole_characters(text)


def whole_characters(text: str) -> str:
    """Join surrogate pairs that arrived in two chunks, and replace halves that stay alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def server_sent_data(chunks: Iterable[bytes]) -> Iterator[str]:
    """The data of each event. The library's own parser fails on an event that has none."""
    pending, data = b"", list[bytes]()
    for chunk in chunks:
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:].strip())
            elif not line.strip():
                if any(data):
                    yield b"\n".join(data).decode("utf-8", "replace")
                data = []
    if pending.startswith(b"data:"):
        data.append(pending[5:].strip())
    if any(data):
        yield b"\n".join(data).decode("utf-8", "replace")


def image_type(image: bytes) -> str:
    return "image/jpeg" if image.startswith(b"\xff\xd8") else "image/png"


def image_url(image: bytes) -> str:
    return f"data:{image_type(image)};base64,{base64.b64encode(image).decode()}"


def valid_id(call_id: str, strict: bool = False) -> str:
    """An id that this provider accepts, even if another provider made the call."""
    plain = call_id.isascii() and call_id.replace("_", "").replace("-", "").isalnum()
    fits = len(call_id) == 9 and call_id.isalnum() if strict else len(call_id) <= 40
    return call_id if plain and fits else hashlib.sha256(call_id.encode()).hexdigest()[:9]


def valid_name(call: ToolCall) -> str:
    """A name that the model made up must not get the history refused."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64]


@lru_cache(maxsize=2000)  # Each request has all the calls of the one before.
def valid_arguments(call: ToolCall) -> str:
    """Some servers fail on every later request once the history holds broken JSON."""
    for strict in (True, False):
        try:
            # `int` refuses NaN and Infinity, as JSON does.
            constant = int if strict else str
            arguments = json.loads(call.arguments, strict=strict, parse_constant=constant)
        except ValueError:
            continue
        if isinstance(arguments, dict):
            return call.arguments if strict else json.dumps(arguments)
    return "{}"


def accepted_schema(schema: Json, refused: tuple[str, ...]) -> Json:
    """The schema without the refused keywords, rewritten with other keywords where possible."""

    def convert(node: Any, inside: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [convert(item, inside) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node and "$ref" in refused:
            name = node["$ref"].rpartition("/")[2]
            rest = {key: value for key, value in node.items() if key != "$ref"}
            target = {"type": "object"} if name in inside else schema["$defs"][name]
            return convert(target | rest, (*inside, name))
        result: Json = {"enum": [node["const"]]} if "const" in node and "const" in refused else {}
        for key, value in node.items():
            if key == "properties":  # Its keys are names, not keywords.
                result[key] = {name: convert(part, inside) for name, part in value.items()}
            elif key not in refused and not (key == "$defs" and "$ref" in refused):
                result[key] = convert(value, inside)
        return result

    accepted: Json = convert(schema, ()) if refused else schema
    return accepted
