"""Outputs without their secrets."""

import re
from collections.abc import Iterable

from ..agent.observations import plain
from ..base.metadata import Output
from ..base.secrets import Masker

# A picture's bytes, or a library's code, may look like anything.
_NOT_FOR_READING = re.compile(
    r"(data:[\w/+.-]+;base64,[\w+/=]+|(?s:<script\b[^>]*>(?:(?!</script>).){100000,}</script>))"
)


def masked_outputs(outputs: Iterable[Output], mask: Masker) -> list[Output]:
    """A table's HTML has its secrets apart from their names, so its plain text is read first."""
    outputs = list(outputs)
    mask = mask.learning_from(text for output in outputs for text in readable_texts(output))
    return [_masked(output, mask) for output in outputs]


def readable_texts(output: Output) -> list[str]:
    texts = [output.get("text", ""), output.get("evalue", ""), *output.get("traceback", ())]
    texts.append(output.get("data", {}).get("text/plain", ""))
    return [plain(text) for text in texts if text and isinstance(text, str)]


def _masked(output: Output, mask: Masker) -> Output:
    changed: Output = {key: _text(output[key], mask) for key in ("text", "evalue") if key in output}
    if "traceback" in output:
        changed["traceback"] = [_text(entry, mask) for entry in output["traceback"]]
    if "data" in output:
        changed["data"] = {mime: _form(mime, form, mask) for mime, form in output["data"].items()}
    if "alt" in output.get("metadata", {}):
        changed["metadata"] = output["metadata"] | {"alt": mask.within(output["metadata"]["alt"])}
    return output | changed


def _form(mime: str, content: object, mask: Masker) -> object:
    if not isinstance(content, str):
        return mask.within(content)
    if mime == "application/pdf" or (mime.startswith("image/") and "svg" not in mime):
        return content
    parts = _NOT_FOR_READING.split(content)
    return "".join(part if place % 2 else _text(part, mask) for place, part in enumerate(parts))


def _text(text: str, mask: Masker) -> str:
    """Colour codes can come between a name and its value, so a text with a secret loses them."""
    if "\x1b" in text and (safe := mask(bare := plain(text))) != bare:
        return safe
    return mask(text)
