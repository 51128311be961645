"""Replies that the loop can't use as they are.

Some can be neither run nor taken as the answer. Some look like an answer, but only pretend to
work or put the work off. And some repeat earlier ones, in a run that is going round in circles.
"""

import json
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from ..base.errors import AgentError
from .events import Event, MessageAdded, Notice
from .messages import Message, ToolCall, said
from .model import Reply, ToolChoice, ToolSchema

MAX_IN_A_ROW = 3

SAME_RESULT_LIMIT = 3
WINDOW = 10

# What differs between two runs of the same code.
_NOISE = re.compile(
    r"\b(?:In|Out) ?\[\d+\]|<ipython-input-[\w-]+>|ipykernel_\d+[/\\]\d+\.py"
    r"|\b0x[0-9a-fA-F]+"
    r"|(?<![\d.])\d+(?:\.\d+)? ?(?:ns|[µμu]s|ms|s|secs?|seconds?|min|it/s|s/it)\b"
    r"|\b\d\d:\d\d(?::\d\d(?:\.\d+)?|<\d\d:\d\d)"
)


@dataclass(frozen=True)
class Flaw:
    #: What the model is told.
    advice: str
    #: Words that finish "The last replies ..." or, of an answer, "The model ...".
    fault: str


CUT_OFF = Flaw(
    "Your reply was cut off, so nothing in it ran. Try again, with less in one reply.",
    "were cut off",
)
EMPTY = Flaw("Your reply was empty. Go on with the task, or give your answer.", "were empty")
NO_CALL = Flaw(
    "Reply with a tool call. When you have the answer, call terminate.", "called no tool"
)


def flaw_of(reply: Reply, tool_choice: ToolChoice) -> Flaw | None:
    if reply.cut_off:
        return CUT_OFF
    if reply.message.tool_calls:
        return None
    if not reply.message.content.strip():
        return EMPTY
    return NO_CALL if tool_choice == "required" else None


@dataclass
class UnusableReplies:
    """Counts those of one run."""

    model: str
    in_a_row: int = 0

    def ask_again(self, reply: Message, flaw: Flaw) -> Iterator[Event]:
        if flaw is CUT_OFF:
            yield Notice(text="The model's reply was cut off, so none of it ran.")
        self.count(flaw.fault)
        yield from send_back(reply, flaw.advice)

    def count(self, fault: str) -> None:
        self.in_a_row += 1
        if self.in_a_row >= MAX_IN_A_ROW:
            raise AgentError(
                f"The last {MAX_IN_A_ROW} replies of {self.model} {fault}. "
                "Ask for less at a time, or try another model."
            )


def send_back(reply: Message, advice: str) -> Iterator[Event]:
    kept = Message("assistant", reply.content or "...", failed=True, safe=reply.safe or None)
    yield MessageAdded(message=kept)
    yield MessageAdded(message=said("user", advice, is_advice=True))


INVENTED_OUTPUT = Flaw(
    "That code was not run, so its output is made up. Run it now. If the user only asked to see "
    "the code, give it with no output.",
    "wrote an output for code that it had not run",
)
CALL_AS_TEXT = Flaw(
    "You wrote a tool call as text, so nothing ran. Make it a real call.",
    "wrote a tool call as text",
)
ONLY_ANNOUNCED = Flaw(
    "You said what you would do, and nothing ran. Do it now, or give your final answer.",
    "said what it would do, and did not do it",
)

_FENCE = re.compile(r"(?ms)^[ \t]*```[ \t]*(\w*)[^\n]*\n(.*?)(?:^[ \t]*```|\Z)")
_PYTHON = {"python", "python3", "py", "ipython"}
_OF_OUTPUTS = {"", "text", "txt", "plaintext", "output", "console"}
_OUTPUT_LABEL = (
    r"(?:(?:the |expected |example )?(?:output|result)s?(?: is| are| will be| would be)?|out\[\d+\]"
    r"|(?:this|which|it|running (?:this|it))(?: code)?(?: will| would)? "
    r"(?:print|output|give|return|produce|show|yield)s?(?: the following(?: output)?)?)"
)
_LABELLED = re.compile(rf"(?is)(?:\A|\n)[\W_]*?{_OUTPUT_LABEL}[*_ ]*[:\n][*_\s]*(.+?)(?=\n\n|\Z)")
_IN_A_COMMENT = re.compile(r"(?im)(?:# *output *:[ \t]*\n?|^>>> .*\n(?!>>>|\.\.\.))(.+)")
_LINE_OF_CODE = re.compile(r"(?m)^`?(?:print\(|\w+[.\[]).*\)`?[ \t]*$")
#: An output follows its code within so many characters.
_NEAR = 200

_CALL_KEYS = "name|tool|tool_name|function|action|recipient_name"
_ARGUMENT_KEYS = "arguments|args|parameters|params|input|tool_input|action_input|code"

_WORK = (
    "analy[sz]e|begin|build|calculate|check|clean|compare|compute|count|create|determine|draw|"
    "examine|execute|fetch|filter|find|fix|generate|get|group|inspect|join|load|look|make|merge|"
    "plot|proceed|query|read|re-?run|retry|run|sort|start|sum|take a look|try|use the \\w+ tool|"
    "verify|visuali[sz]e|write|call"
)
_I_WILL = r"(?:I(?:['’]ll| will| shall|(?:['’]m| am) going to)|let me|let['’]s)"
_ANNOUNCEMENT = re.compile(
    rf"(?i)\b(?:{_I_WILL} (?:\w+ly |first |just |next |then |go ahead and )?(?:now|{_WORK})"
    rf"|(?:now|next|first),? {_I_WILL}(?! not\b| know\b))\b(?![^:]*: *[^\s`])"
    r"|^(?:now )?(?:calculat|comput|check|load|runn|plott)ing\b.*(?:\bnow\W*|\.\.\.|…)$"
)
# An offer, or a promise about later requests.
_NOT_NOW = re.compile(
    r"(?i)\b(?:from now|in (?:the )?future|going forward|next time|whenever|always)\b|\?\s*$"
    r"|\b(?:if|once|when|unless|after|as soon as) (?:you|needed)\b|\b(?:and|then) I['’ ]"
)
_FILLER_WORDS = 5


def flaw_in_answer(
    answer: str, tools: Collection[ToolSchema], results: Iterable[str]
) -> Flaw | None:
    """`results` are the real outputs, which an answer may quote."""
    if shown := set(re.findall(r"\w+", " ".join(_shown_outputs(answer)))):
        real = set(re.findall(r"\w+", " ".join(results)))
        # A real output may be retold in other words, but not with other numbers.
        if not shown & real or not set(filter(str.isdigit, shown)) <= real:
            return INVENTED_OUTPUT
    if any(_has_call(answer, tool) for tool in tools):
        return CALL_AS_TEXT
    return ONLY_ANNOUNCED if tools and _ends_with_announcement(answer) else None


def _shown_outputs(answer: str) -> Iterator[str]:
    """What the answer presents as the output of its code."""
    fences = list(_FENCE.finditer(answer))
    code = [
        f for f in fences if f[1].lower() in _PYTHON or (not f[1] and _LINE_OF_CODE.search(f[2]))
    ]
    for fence in code:
        yield from _IN_A_COMMENT.findall(fence[2])
    for block in code or _LINE_OF_CODE.finditer(answer):
        following = next((f for f in fences if f.start() >= block.end()), None)
        end = following.start() if following else len(answer)
        between = answer[block.end() : end]
        is_plain = following and following not in code and following[1].lower() in _OF_OUTPUTS
        is_introduced = not between.strip() or re.search(rf"(?i)\b{_OUTPUT_LABEL}", between)
        if following and is_plain and is_introduced and len(between) < _NEAR:
            yield following[2]
        elif (label := _LABELLED.search(between)) and label.start() < _NEAR:
            yield label[1]


def _has_call(answer: str, tool: ToolSchema) -> bool:
    """In JSON or as a Python dict, under any of the usual keys, and valid or not."""
    name = rf"(?:functions\.)?{re.escape(tool.name)}"
    is_named = re.search(rf"""["']?(?:{_CALL_KEYS})["']? *: *["']{name}["']""", answer)
    if is_named and re.search(rf"""[{{,]\s*["']?(?:{_ARGUMENT_KEYS})["']? *:""", answer):
        return True
    if re.search(rf"(?m)^\W*{name}\(code *=", answer):
        return True
    return bool(re.search(rf"""\{{\s*["']{name}["'] *: *\{{""", answer))


def _ends_with_announcement(answer: str) -> bool:
    # Its code, its list of steps and a "One moment." may still follow.
    prose = re.sub(r"(?m)^\s*(?:[-*]|\d+[.)]) .*", "", _FENCE.sub("", answer))
    for sentence in reversed(re.split(r"(?<=[.!?…])\s+|\n+", prose.strip())):
        if _ANNOUNCEMENT.search(sentence):
            return not _NOT_NOW.search(sentence)
        is_filler = len(sentence.split()) <= _FILLER_WORDS or re.match(
            r"(This|That) will", sentence
        )
        if not is_filler or re.search(r"[\d?]", sentence):
            return False
    return False


def _signature(call: ToolCall) -> str:
    try:
        arguments = json.dumps(json.loads(call.arguments), sort_keys=True)
    except ValueError:
        arguments = call.arguments
    return f"{call.name}({arguments})"


class LoopWatch:
    """Watches one run."""

    def __init__(self, duplicate_threshold: int) -> None:
        self._threshold = duplicate_threshold
        self._replies: Counter[tuple[str, ...]] = Counter()
        self._nudged = False
        self.ignores_failures = False
        self._recent: deque[tuple[str, str]] = deque(maxlen=WINDOW)

    def needs_nudge(self, reply: Message) -> bool:
        """Whether this is the run's first reply to be repeated up to the threshold."""
        key = (_NOISE.sub("#", reply.content.strip()), *map(_signature, reply.tool_calls))
        self._replies[key] += 1
        if self._nudged or self._replies[key] < self._threshold:
            return False
        self._nudged = True
        return True

    def circling(self, call: ToolCall, result: str, *, failed: bool) -> str | None:
        """Describe the loop that this call completes, if any, and start counting afresh."""
        if failed and self.ignores_failures:
            return None
        latest = (_signature(call), _NOISE.sub("#", result))
        self._recent.append(latest)
        last, calls = list(self._recent)[-4:], [signature for signature, _ in self._recent][-6:]
        # Calls whose results change may be getting somewhere, so they have one more round.
        alternating = (len(last) == 4 and last[:2] == last[2:]) or (
            len(set(calls)) == 2 and calls == calls[:2] * 3
        )
        if self._recent.count(latest) >= SAME_RESULT_LIMIT:
            found = f"The model made the same call {SAME_RESULT_LIMIT} times, with the same result."
        elif alternating:
            found = "The model keeps alternating between the same two calls."
        else:
            return None
        self._recent.clear()
        return found
