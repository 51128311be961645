"""Tools for a model that has none: it writes code and calls in its text.

Tool calls that a model wrote as Python, such as `chart(df, kind="bar")`. Small ones do.
"""

import ast
import json
from collections.abc import Mapping, Sequence

from ..agent.messages import Message, ToolCall
from ..agent.model import FunctionSchema, Reply, Request, ToolSchema
from ..agent.observations import DATA_END, DATA_START
from ..base.markdown import fenced
from .reply_text import CODE_TOOL, code_call, parse_reply, whole_calls

RUN_CODE = (
    "To run Python, write it in a ```python block and end your reply; its output comes back "
    "in <observation>."
)
CALL_TOOLS = (
    'To call a tool, write <tool_call>{"name": "...", "arguments": {...}}</tool_call> and end '
    "your reply; its result comes back in <observation>. The tools:"
)
ANSWER = "When you have the answer, write it in <solution></solution>. Nothing in there runs."


def with_calls_in_code(call: ToolCall, tools: Sequence[ToolSchema]) -> list[ToolCall]:
    """A block of code as the calls that it stands for, in order."""
    schemas = {tool.name: tool for tool in tools if not isinstance(tool, FunctionSchema)}
    schemas.pop(CODE_TOOL, None)
    try:
        code = json.loads(call.arguments)["code"] if call.name == CODE_TOOL else ""
        statements = ast.parse(code).body
    except (SyntaxError, ValueError, KeyError, TypeError):
        return [call]
    defined = {getattr(statement, "name", "") for statement in statements}
    calls, lines, done = [], code.split("\n"), 0
    for statement, following in zip(statements, [*statements[1:], None], strict=False):
        alone = not statement.col_offset and not (following and following.col_offset)
        if found := _call_in(statement, schemas):
            if found.name in defined or not alone:
                return [call]
            before = "\n".join(lines[done : statement.lineno - 1])
            calls += [code_call(before.strip())] * bool(ast.parse(before).body)
            calls.append(found)
            done = statement.end_lineno or statement.lineno
    rest = "\n".join(lines[done:])
    return [*calls, *[code_call(rest.strip())] * bool(ast.parse(rest).body)] if calls else [call]


def _call_in(statement: ast.stmt, schemas: Mapping[str, ToolSchema]) -> ToolCall | None:
    match statement:
        case ast.Expr(ast.Call(func=ast.Name(id=name)) as written) if name in schemas:
            return as_call(written, schemas[name])
        case ast.Assign([ast.Name(id=target)], ast.Call(func=ast.Name(id=name)) as written):
            if name in schemas and "into" in schemas[name].parameters["properties"]:
                written.keywords.append(ast.keyword("into", ast.Constant(target)))
                return as_call(written, schemas[name])
    return None


def as_call(written: ast.Call, tool: ToolSchema) -> ToolCall:
    given = dict(zip(tool.parameters["properties"], written.args, strict=False))
    given |= {keyword.arg: keyword.value for keyword in written.keywords}
    values = {name: _value(node) for name, node in given.items()}
    arguments = {name: value for name, value in values.items() if value is not None}
    return ToolCall("", tool.name, json.dumps(arguments, ensure_ascii=False, default=str))


def _value(node: ast.expr) -> object:
    """What isn't a constant is passed as its source, as a frame's name or expression is."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ast.unparse(node)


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
    prose, whole = whole_calls(reply.message.content, {tool.name for tool in request.tools})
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
    parts = [message.text, *map(_written, message.tool_calls)]
    return Message(message.role, "\n\n".join(filter(None, parts)), images=message.images)


def _written(call: ToolCall) -> str:
    try:
        if call.name == CODE_TOOL:
            return fenced(json.loads(call.arguments, strict=False)["code"], "python")
    except (ValueError, KeyError, TypeError):
        pass
    return f'<tool_call>{{"name": "{call.name}", "arguments": {call.arguments}}}</tool_call>'
