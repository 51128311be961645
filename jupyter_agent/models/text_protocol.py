"""Tool calls in a reply's text.

A model without native tools writes its code and calls as text: `as_text` rewrites the request for
it, and `from_text` reads its reply. `recover_calls` finds the calls that a server failed to parse.
"""

import ast
import json
import re
import textwrap
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..agent.messages import Message, Opaque, ToolCall
from ..agent.model import FunctionSchema, Reply, Request, ToolSchema
from ..agent.observations import DATA_END, DATA_START
from ..base.markdown import fenced
from ..code.source import UNPARSABLE, find_all

CODE_TOOL = "python"
_PYTHON = {"python", "python3", "py", "ipython", "ipython3"}
_OPENING = re.compile(
    # Not a tag in `quotes`, or one that is only mentioned.
    r"(?<!`)<(?P<tag>execute|solution|think|observation|tool_call(?=>\s*(?:[{<`]|\Z)))>"
    r"|^[ \t]*(?P<fence>`{3,})[ \t]*(?P<language>[\w+-]*)[^`\n]*(?:\n|\Z)"
    r"|(?P<late_fence>`{3,})(?P<late_language>python)[ \t]*\n",
    re.MULTILINE,
)

_OTHER_TAGS = {"[TOOL_REQUEST]": "<tool_call>", "[END_TOOL_REQUEST]": "</tool_call>"}
_BARE_FUNCTION = re.compile(r"(?s)(?<!`)<function=[\w-]+>.*?</function>")
_NAME_AND_ARGS = re.compile(r"(?s)\[TOOL_CALLS\]\s*([\w-]+)\[ARGS\](.*?)(?=\[TOOL_CALLS\]|\Z)")
_JSON_LINE = re.compile(r"""(?m)^\[?\{\s*["']name["']""")

RUN_CODE = (
    "To run Python, write it in a ```python block and end your reply; its output comes back "
    "in <observation>."
)
CALL_TOOLS = (
    'To call a tool, write <tool_call>{"name": "...", "arguments": {...}}</tool_call> and end '
    "your reply; its result comes back in <observation>. The tools:"
)
ANSWER = "When you have the answer, write it in <solution></solution>. Nothing in there runs."


@dataclass
class Parsed:
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    #: Code or a call was begun and never closed.
    unfinished: bool = False


def as_text(request: Request) -> Request:
    """The same request in system, user and assistant turns that strictly alternate."""
    instructions = [Message("system", _instructions(request.tools))] if request.tools else []
    system = [message for message in request.messages if message.role == "system"]
    turns: list[Message] = []
    for message in [*system, *instructions, *request.messages[len(system) :]]:
        turn = _as_turn(message)
        if turns and turns[-1].role == turn.role:
            last = turns.pop()
            joined = f"{last.content}\n\n{turn.content}"
            turn = Message(turn.role, joined, images=last.images + turn.images)
        turns.append(turn)
    return Request(turns, options=request.options)


def from_text(reply: Reply, request: Request) -> Reply:
    prose, whole = _whole_calls(reply.message.content, {tool.name for tool in request.tools})
    if whole:
        return Reply(Message("assistant", prose.strip(), tool_calls=tuple(whole)), reply.cut_off)
    runs_code = request.tool_choice != "none" and any(t.name == CODE_TOOL for t in request.tools)
    parsed = parse_reply(reply.message.content, runs_code=runs_code)
    calls = [one for call in parsed.calls for one in with_calls_in_code(call, request.tools)]
    message = Message("assistant", parsed.text.strip(), tool_calls=tuple(calls))
    return Reply(message, cut_off=reply.cut_off or parsed.unfinished)


def _instructions(tools: Sequence[ToolSchema]) -> str:
    others = [tool for tool in tools if tool.name != CODE_TOOL]
    lines = [RUN_CODE] if len(others) < len(tools) else []
    if others:
        lines.append(CALL_TOOLS)
        lines += [f"- {t.name}: {t.description} {json.dumps(t.parameters)}" for t in others]
    return "\n".join([*lines, ANSWER])


def _as_turn(message: Message) -> Message:
    if message.role == "tool":
        text = message.text.replace(DATA_START, "").replace(DATA_END, "")  # One marker will do.
        observed = f"<observation>\n{text}\n</observation>"
        return Message("user", observed, images=message.images)
    parts = [message.text, *map(_call_as_text, message.tool_calls)]
    return Message(message.role, "\n\n".join(filter(None, parts)), images=message.images)


def _call_as_text(call: ToolCall) -> str:
    try:
        if call.name == CODE_TOOL:
            return fenced(json.loads(call.arguments, strict=False)["code"], "python")
    except (ValueError, KeyError, TypeError):
        pass
    return f'<tool_call>{{"name": "{call.name}", "arguments": {call.arguments}}}</tool_call>'


def code_call(code: str) -> ToolCall:
    return ToolCall("", CODE_TOOL, json.dumps({"code": code}, ensure_ascii=False))


def parse_reply(text: str, *, runs_code: bool = True) -> Parsed:
    """Read a reply in the text protocol, from left to right, so that code may mention tags."""
    parsed = Parsed()
    position = _after_untagged_thinking(text)
    while opening := _OPENING.search(text, position):
        parsed.text += text[position : opening.start()]
        body, position, closed = _block(text, opening)
        tag = opening["tag"]
        if parsed.calls and tag in ("solution", "observation"):
            return parsed  # The model has gone on to imagine what its code will print.
        if tag == "solution":
            return Parsed(body.strip())
        if tag == "tool_call":
            parsed.calls.append(_json_call(body))
        elif runs_code and (tag == "execute" or (not tag and _is_code(opening, body))):
            parsed.calls.append(code_call(_unfenced(body) if tag else _tidy(body)))
        else:
            if tag != "think":
                parsed.text += text[opening.start() : position]
            continue
        parsed.unfinished = not closed
    if not parsed.calls:  # Words after the code were written without seeing its output.
        parsed.text += text[position:]
    return parsed


def _json_call(body: str) -> ToolCall:
    """A call written as {"name": ..., "arguments": ...}. A broken one goes back as an error."""
    if function := re.match(r"\s*<function=([\w-]+)>", body):  # Qwen's coding models.
        pairs = re.findall(r"(?s)<parameter=(\w+)>\n?(.*?)\n?</parameter>", body)
        as_json = body[function.end() :].strip().removesuffix("</function>")  # Llama's way.
        named = json.dumps(dict(pairs), ensure_ascii=False)
        return ToolCall("", function[1], as_json if as_json.startswith("{") else named)
    try:
        call = json.loads(body, strict=False)
        arguments = call.get("arguments", call.get("parameters", {}))
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        return ToolCall("", str(call["name"]), arguments)
    except (ValueError, KeyError, AttributeError):
        name = re.search(r'"name"\s*:\s*"([\w-]+)"', body)
        return ToolCall("", name[1] if name else "unnamed", body)


def _after_untagged_thinking(text: str) -> int:
    """Some chat templates write the opening <think> themselves."""
    end = re.search(r"^</think>$", text, re.MULTILINE)
    return end.end() if end and "<think>" not in text[: end.start()] else 0


def _block(text: str, opening: re.Match[str]) -> tuple[str, int, bool]:
    """The body of the block that `opening` starts, its end, and whether it was closed."""
    fence = opening["fence"] or opening["late_fence"]
    pattern = rf"^[ \t]*{fence}`*[ \t\r]*$|(?<=\)){fence}\s*\Z" if fence else f"</{opening['tag']}>"
    closing = re.compile(pattern, re.MULTILINE).search(text, opening.end())
    if closing is None:
        return text[opening.end() :], len(text), False
    return text[opening.end() : closing.start()], closing.end(), True


def _is_code(opening: re.Match[str], body: str) -> bool:
    if language := opening["language"] or opening["late_language"]:
        return language.lower() in _PYTHON
    # A fence with no language may as well hold a table or a result.
    try:
        tree = ast.parse(_tidy(body))
    except (SyntaxError, ValueError):
        return False
    return any(find_all(tree, ast.Call, ast.Import, ast.ImportFrom))


def _unfenced(body: str) -> str:
    found = re.fullmatch(r"\s*```\w*\n(.*)```\s*", body, re.DOTALL)
    return _tidy(found[1] if found else body)


def _tidy(code: str) -> str:
    return textwrap.dedent(code).strip()


def recover_calls(reply: Reply, tool_names: Container[str]) -> Reply:
    """Code in a fence stays an example: this model has another way to run it."""
    text = reply.message.content
    if reply.message.tool_calls:
        return reply
    prose, calls = _whole_calls(text, tool_names)
    unfinished = False
    if not calls:
        for other, tag in _OTHER_TAGS.items():
            text = text.replace(other, tag)
        if "<tool_call>" not in text:
            text = _BARE_FUNCTION.sub(r"<tool_call>\g<0></tool_call>", text)
        parsed = parse_reply(text, runs_code=False)
        prose, calls, unfinished = parsed.text, parsed.calls, parsed.unfinished
    if not calls:
        return reply
    message = replace(
        reply.message, content=prose.strip(), tool_calls=tuple(calls), opaque=Opaque()
    )
    return Reply(message, cut_off=reply.cut_off or unfinished)


def _whole_calls(text: str, tool_names: Container[str]) -> tuple[str, list[ToolCall]]:
    """A reply that is, or ends in, nothing but JSON or a Python dict that names our tools."""
    if named := _NAME_AND_ARGS.findall(text):
        return text.partition("[TOOL_CALLS]")[0], [ToolCall("", *call) for call in named]
    prose, _, rest = text.rpartition("[TOOL_CALLS]")
    # After words, JSON in a fence is an example.
    if not prose and "```" not in rest and (start := _JSON_LINE.search(rest)):
        prose, rest = rest[: start.start()], rest[start.start() :]
    rest = re.sub(r"\A\s*(<\|python_tag\|>|```(json|python)?)|```\s*\Z", "", rest)
    try:
        found = json.loads(rest, strict=False)
    except ValueError:
        try:
            found = ast.literal_eval(rest.strip())
        except (*UNPARSABLE, TypeError):
            return "", []
    entries = found if isinstance(found, list) else [found]
    calls = [
        _json_call(json.dumps(entry, default=str))
        for entry in entries
        if isinstance(entry, dict) and entry.keys() & {"arguments", "parameters"}
    ]
    known = len(calls) == len(entries) and all(call.name in tool_names for call in calls)
    return (prose, calls) if known else ("", [])


def with_calls_in_code(call: ToolCall, tools: Sequence[ToolSchema]) -> list[ToolCall]:
    """Splits out the tool calls that a small model wrote as Python, such as `chart(df, "bar")`."""
    schemas = {tool.name: tool for tool in tools if not isinstance(tool, FunctionSchema)}
    schemas.pop(CODE_TOOL, None)
    try:
        code = json.loads(call.arguments)["code"] if call.name == CODE_TOOL else ""
        statements = ast.parse(code).body
    except (SyntaxError, ValueError, KeyError, TypeError):
        return [call]
    defined = {getattr(statement, "name", "") for statement in statements}
    lines = code.split("\n")
    calls: list[ToolCall] = []
    done = 0
    for statement, following in zip(statements, [*statements[1:], None], strict=False):
        alone = not statement.col_offset and not (following and following.col_offset)
        if found := _call_in(statement, schemas):
            if found.name in defined or not alone:
                return [call]
            calls += [*_code_calls(lines[done : statement.lineno - 1]), found]
            done = statement.end_lineno or statement.lineno
    return [*calls, *_code_calls(lines[done:])] if calls else [call]


def _code_calls(lines: list[str]) -> list[ToolCall]:
    code = "\n".join(lines)
    return [code_call(code.strip())] if ast.parse(code).body else []


def _call_in(statement: ast.stmt, schemas: Mapping[str, ToolSchema]) -> ToolCall | None:
    match statement:
        case ast.Expr(ast.Call(func=ast.Name(id=name)) as written) if name in schemas:
            return _as_call(written, schemas[name])
        case ast.Assign([ast.Name(id=target)], ast.Call(func=ast.Name(id=name)) as written):
            if name in schemas and "into" in schemas[name].parameters["properties"]:
                written.keywords.append(ast.keyword("into", ast.Constant(target)))
                return _as_call(written, schemas[name])
    return None


def _as_call(written: ast.Call, tool: ToolSchema) -> ToolCall:
    given = dict(zip(tool.parameters["properties"], written.args, strict=False))
    given |= {keyword.arg: keyword.value for keyword in written.keywords}
    values = {name: _value(node) for name, node in given.items()}
    arguments = {name: value for name, value in values.items() if value is not None}
    return ToolCall("", tool.name, json.dumps(arguments, ensure_ascii=False, default=str))


def _value(node: ast.expr) -> object:
    """Anything but a constant, such as a frame's name, is passed as its source."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ast.unparse(node)
