"""What an endpoint turns out to refuse. It is learnt once, and kept while the kernel lives."""

import re
from dataclasses import dataclass, field

from .faults import Fault, Kind
from .wire import Json

_NO_TOOLS = re.compile(
    r"(?i)(not|n't|no endpoints found that) supports? (tool|function)|enable-auto-tool-choice"
    r"|(tool|function)[\w'\"`\\ ]{0,25} (not|n't) (supported|allowed|enabled|available)"
    r"|requires --jinja|(unrecognized|unknown|unsupported)[\w ]{0,30}:? ?[\\'\"`]*tools"
)
_NO_IMAGES = re.compile(r"(?i)image|multi-?modal|\bvision|content.{0,40}must be a string")
_WINDOW = re.compile(
    r"(?i)(?:context (?:length|size|window)|tokens allowed|token limit|n_ctx\\?\")"
    r"(?: is| of only| of|:)? ?\(?([\d,]{3,})|> ([\d,]{3,}) maximum"
)
#: How a refusal names each. Before another word, "include" is mostly the verb.
_OPTIONAL_FIELDS = {
    "stream_options": r"\bstream_options\b",
    "include": r"\binclude\b(?! (?!(is|not|parameter|field)\b))",
    "tool_choice": r"\btool_choice\b",
    "temperature": r"\btemperature\b",
    "logprobs": r"logprobs\b",
    "chat_template_kwargs": r"\bchat_template_kwargs\b",
    "reasoning_effort": r"\breasoning\b",
}


@dataclass
class Quirks:
    api: str = ""
    text_only: bool = False
    no_images: bool = False
    refused_fields: set[str] = field(default_factory=set)
    context_window: int | None = None
    #: As the server reports them. 0 if it doesn't, and None until it has been asked.
    parameters: float | None = None

    def adapt(
        self, fault: Fault, body: Json, *, had_images: bool, may_change: set[str]
    ) -> str | None:
        """Learn from a refusal. Returns what to tell the user, or None if nothing was learnt."""
        report = fault.report
        if fault.kind is Kind.OVERFLOW and (size := _WINDOW.search(report)):
            self.context_window = int((size[1] or size[2]).replace(",", ""))
        if fault.kind not in (Kind.REFUSED, Kind.NOT_FOUND, Kind.SERVER):
            return None
        if "/v1/responses" in report and "messages" in body and "api" in may_change:
            self.api = "responses"
            return "needs the Responses API, so that is used"
        for name, named in _OPTIONAL_FIELDS.items():
            if name in body and fault.kind is Kind.REFUSED and re.search(named, report):
                self.refused_fields.add(name)
                return ""
        if "tools" in body and "protocol" in may_change and _NO_TOOLS.search(report):
            self.text_only = True
            return "takes no tools here, so it writes its code as text"
        if had_images and _NO_IMAGES.search(report):
            self.no_images = True
            return "takes no images, so they are left out"
        return None


_learnt: dict[tuple[str, int], Quirks] = {}


def quirks_of(origin: str, window_setting: int) -> Quirks:
    """A new CONTEXT_WINDOW suggests that the server was set up anew."""
    return _learnt.setdefault((origin, window_setting), Quirks())
