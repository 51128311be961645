"""What each part of the help for small models is worth: the same questions, without that part.

The agent runs in this process, and a request that was made before gets the same reply again. So
two variants differ only by the part, and most cost no time in the model.
"""

import hashlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import asdict, make_dataclass
from io import StringIO
from pathlib import Path
from unittest.mock import patch

from jupyter_agent import DataAnalysisAgent, Event, Notice
from jupyter_agent.agent.interrupts import Interrupts
from jupyter_agent.agent.messages import said
from jupyter_agent.agent.model import Reply, Replying, Request
from jupyter_agent.agent.options import Flags, RunOptions
from jupyter_agent.base.errors import UsageError
from jupyter_agent.base.settings import load_settings
from jupyter_agent.models.remote import RemoteModel
from jupyter_agent.notebook.files import write_whole

from .questions import OFFICIAL, Question
from .report import share, sign_test
from .runs import data_of
from .scoring import Outcome, fault, is_warned

#: What to put in the place of each name, which is under `jupyter_agent`.
Changes = dict[str, object]


def _nothing(*_: object, **__: object) -> None:
    return None


_PARTS: dict[str, Changes] = {
    "examples": {"analyst.small.prompt.EXAMPLES": [], "analyst.small.prompt.END_OF_EXAMPLES": ""},
    "retries": {"analyst.small.supervisor.MAX_FAILURES": 1},
    "prefill": {"analyst.small.protocol.OPEN_FENCE": ""},
    "copy": {"analyst.small.repairs._work_on_a_copy": _nothing},
    "imports": {"analyst.small.repairs._add_imports": _nothing},
}
_OF_RETURNS: dict[str, Changes] = {
    "grammar": {"features.results.kit.narrowed": lambda schema, _: schema}
}


def lines(
    questions: Sequence[Question], replies: Path, only: Sequence[str] | None
) -> Iterator[str]:
    """Totals only, so the questions may be held out. `replies` lets a stopped run go on."""

    def run(changes: Changes) -> list[Outcome]:
        written.clear()
        with ExitStack() as stack:
            for name, value in changes.items():
                stack.enter_context(patch(f"jupyter_agent.{name}", value))
            return [_ask(question) for question in questions]

    def right(outcomes: list[Outcome]) -> list[bool]:
        return [not fault(*pair) for pair in zip(questions, outcomes, strict=True)]

    def more(outcomes: list[Outcome]) -> str:
        judged = zip(right(outcomes), map(is_warned, outcomes), strict=True)
        silent = sum(not (is_right or warned) for is_right, warned in judged)
        cost = f"{len(written)} replies of {sum(map(len, written)):,} characters"
        return f"{silent} wrong with no warning; {cost}"

    parts = _OF_RETURNS if questions[0].split == OFFICIAL else _PARTS
    if unknown := set(only or ()) - parts.keys():
        raise UsageError(f"There is no part {unknown.pop()}. The parts are: {', '.join(parts)}.")
    written: list[str] = []
    with _remembering(replies, written):
        whole = run({})
        yield f"As shipped: {share(right(whole))}; {more(whole)}"
        for part in only or parts:
            without = run(parts[part])
            pairs = list(zip(right(whole), right(without), strict=True))
            lost, gained = pairs.count((True, False)), pairs.count((False, True))
            yield (
                f"  without {part}: {sum(right(without))} right, lost {lost}, gained {gained} "
                f"(p = {sign_test(gained, lost):.2f}); {more(without)}"
            )


def _ask(question: Question) -> Outcome:
    names = vars(sys.modules["__main__"])  # Where an agent in a script finds its variables.
    events: list[Event] = []
    with (
        data_of(question) as folder,
        chdir(folder),
        patch.dict(names),
        redirect_stdout(StringIO()),
        redirect_stderr(StringIO()),
    ):
        exec(question.loading, names)
        agent = DataAnalysisAgent()
        if question.fields:
            names["Answer"] = make_dataclass("Answer", [(n, float | str) for n in question.fields])
        flags = Flags(returns="Answer" if question.fields else "")
        options = RunOptions(settings=load_settings(), flags=flags)
        result = agent.run_with(options, question.prompt, Interrupts(), on_event=events.append)
        fields = asdict(names["result"]) if question.fields and "result" in names else {}
    warnings = [event.text for event in events if isinstance(event, Notice) and event.is_warning]
    return Outcome(answer=result.answer, warnings=warnings, fields=fields)


@contextmanager
def _remembering(path: Path, written: list[str]) -> Iterator[None]:
    known = json.loads(path.read_text()) if path.exists() else {}
    ask: Callable[[RemoteModel, Request], Replying] = RemoteModel.reply

    def reply(self: RemoteModel, request: Request) -> Replying:
        key = hashlib.sha256(json.dumps(self.body(request)).encode()).hexdigest()
        if key not in known:
            given = yield from ask(self, request)
            known[key] = [given.message.content, given.cut_off, given.logprobs]
            write_whole(json.dumps(known).encode(), path)
        text, cut_off, logprobs = known[key]
        written.append(text)
        return Reply(said("assistant", text), cut_off, tuple(logprobs))

    with patch.object(RemoteModel, "reply", reply):
        yield
