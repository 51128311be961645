"""A question from the model to the user, in mid-run."""

from typing import Any

from ...agent.events import QuestionAsked
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult

MAX_CHOICES = 8
MAX_CHARACTERS = 2000


def ask_user(question: str, choices: list[str] | None = None) -> None:
    """Ask what only the user can know. The user may pick a choice or write a reply."""


class AskUserTool(Tool):
    _kind, _is_evidence = "looks", False

    def __init__(self) -> None:
        super().__init__(ask_user)

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        text = arguments["question"].strip()
        choices = tuple(dict.fromkeys(filter(None, map(str.strip, arguments["choices"] or ()))))
        if not text or len(choices) > MAX_CHOICES or len(text + "".join(choices)) > MAX_CHARACTERS:
            raise BadArgumentsError(f"ask a short question, with up to {MAX_CHOICES} choices")
        question = QuestionAsked(kind="open", text=text, options=choices)
        answer = context.approvals.dialogue.ask(question) if context.approvals else None
        if answer and answer.choice == "reply" and answer.text.strip():
            return ToolResult.said(f"The user answers: {answer.text.strip()}")
        return ToolResult.said(
            "No answer came. Make a sensible assumption, and state it in your answer."
        )
