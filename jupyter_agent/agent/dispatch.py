"""From a call to its result: the rules and the user's approval, and then the tool."""

from .messages import ToolCall
from .tool import BadArgumentsError, Tool, ToolCollection, ToolContext, ToolResult

MAX_NAMES_LISTED = 30


def dispatch(
    tools: ToolCollection, call: ToolCall, context: ToolContext, hold: str = ""
) -> ToolResult:
    """Whatever goes wrong comes back as a result that the model can act on.

    With a `hold`, which says why, only tools that look are called.
    """
    approvals, arguments, chosen = context.approvals, call.arguments, tools.get(call.name)
    if approvals and approvals.denies(call.name):
        return ToolResult.said(f"The user's rules forbid {call.name}. Nothing ran.", failed=True)
    if chosen is None:
        names = ", ".join([known.name for known in tools][:MAX_NAMES_LISTED])
        told = f"There is no tool {call.name!r}. The tools are: {names}"
        return ToolResult.malformed(told + (", ..." if len(tools) > MAX_NAMES_LISTED else "."))
    if hold and chosen._kind != "looks":
        return ToolResult.said(f"Not run. {hold}", failed=True)
    if approvals and chosen._kind != "steps":
        decision = approvals.of_call(call.name, arguments, is_step=chosen._kind == "acts")
        if decision.refusal:
            return ToolResult.said(f"{decision.refusal} Nothing ran.", failed=True)
        arguments = decision.edited or arguments
    result = _call(chosen, arguments, context)
    return result if arguments == call.arguments else result.as_edited(arguments)


def _call(tool: Tool, arguments: str, context: ToolContext) -> ToolResult:
    name = tool.name
    try:
        return tool._invoke(tool._parse(arguments), context)
    except BadArgumentsError as error:
        return ToolResult.malformed(f"Bad arguments for {name}: {error}. Nothing ran.")
    except KeyboardInterrupt:
        if context.interrupts.timed_out:
            return ToolResult.said(f"{name} timed out after {context.timeout:g} s.", failed=True)
        context.interrupts.stopped = True
        return ToolResult.said("The user stopped this call.", failed=True)
    except (Exception, SystemExit) as error:
        return ToolResult(
            f"{type(error).__name__}: {error}", failed=True, safe=type(error).__name__
        )
