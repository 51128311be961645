"""Lists of cell outputs."""

from collections.abc import Iterable

from ..agent.events import Output


def stream(name: str, text: str) -> Output:
    return {"output_type": "stream", "name": name, "text": text}


def display_data(data: dict[str, object]) -> Output:
    return {"output_type": "display_data", "data": data, "metadata": {}}


def append_outputs(outputs: list[Output], more: Iterable[Output]) -> None:
    """Append as a front end does, joining text that follows text on the same stream."""
    for output in more:
        last = outputs[-1] if outputs else {}
        if output["output_type"] == "stream" and last.get("name") == output["name"]:
            outputs[-1] = stream(output["name"], last["text"] + output["text"])
        else:
            outputs.append(output)
