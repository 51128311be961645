"""What the model would be told of some variables, without a kernel or a model."""

import json

from jupyter_agent.agent.dispatch import dispatch
from jupyter_agent.agent.interrupts import Interrupts
from jupyter_agent.agent.messages import Message, ToolCall, known_facts
from jupyter_agent.agent.tool import ToolCollection, ToolContext
from jupyter_agent.analyst.briefing import Briefer
from jupyter_agent.analyst.tools.inspect import InspectTool


class Listener:
    """Hears the news of `variables`, and remembers it as a conversation does."""

    def __init__(self, **variables):
        self.variables, self.cells = variables, []
        self._briefer, self._messages = Briefer(), []

    def request(self, prompt="Go."):
        self._briefer.begin_request()
        return self._hear(prompt)

    def step(self, code):
        exec(code, {}, self.variables)
        return self._hear(json.dumps({"code": code}))

    def inspect(self, name):
        tools = ToolCollection([InspectTool(lambda: self.variables)])
        context = ToolContext(lambda event: None, Interrupts(), 60)
        return dispatch(tools, ToolCall("", "inspect", json.dumps({"name": name})), context).text

    def _hear(self, focus):
        known = known_facts(self._messages)
        briefing = self._briefer.brief(known, self.variables, self.cells, focus, 1, ())
        self._messages.append(Message("user", briefing=briefing))
        return briefing.text


def described(value):
    """The lines about one variable."""
    return Listener(x=value).request().partition("Variables:\nx: ")[2]
