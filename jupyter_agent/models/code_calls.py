"""Tool calls that a model wrote as Python, such as `chart(df, kind="bar")`. Small ones do."""

import ast
import json
from collections.abc import Mapping, Sequence

from ..agent.messages import ToolCall
from ..agent.model import FunctionSchema, ToolSchema
from .reply_text import CODE_TOOL, code_call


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
