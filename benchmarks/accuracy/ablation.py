"""What each part of the help for small models is worth: the same questions, without that part.

The agent runs in this process, and a request that was made before gets the same reply again. So
two variants differ only by the part, and most cost no time in the model.
"""

import hashlib
import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import asdict, make_dataclass
from io import StringIO
from pathlib import Path
from typing import Any
from unittest.mock import patch

from jupyter_agent import DataAnalysisAgent
from jupyter_agent.agent.messages import said
from jupyter_agent.agent.model import Reply, Replying, Request
from jupyter_agent.agent.options import Options
from jupyter_agent.models.remote import RemoteModel
from jupyter_agent.notebook.files import write_whole
from jupyter_agent.small import model, prompt, querying

from .labels import numbers_in
from .ours import shows_chart
from .questions import OFFICIAL, Question
from .report import share, sign_test
from .runs import data_of
from .scoring import Outcome, fault

#: What to put in the place of each name, which is under `jupyter_agent`.
Changes = dict[str, object]
_generate = model.generate


def _nothing(*_: object) -> None:
    return None


def _no_query(*_: object) -> Iterator[None]:
    yield from ()


def _sampled(asked: Any, messages: Any, prefill: str, attempt: int, fixed: int) -> Any:
    return _generate(asked, messages, prefill, attempt + model.TRIES, fixed)


_NO_QUERIES: Changes = {"small.querying.write_query": _no_query}
_PARTS: dict[str, Changes] = {
    "the examples of SQL": {
        f"small.{name}.OPENING": querying.OPENING[:1] for name in ("querying", "queries.choosing")
    },
    "the examples of code": {
        f"small.{name}.OPENING": prompt.OPENING[:1] for name in ("prompt", "model")
    },
    "the second try": {"small.model.TRIES": 1},
    "any repair": {"small.model.repair": lambda code, *_: code},
    "the frame for an invented file": {"small.repairs._reads_missing_file": _nothing},
    "refusing made-up data": {"small.repairs._refuse_invented_data": _nothing},
    "the copy": {"small.repairs._work_on_a_copy": _nothing},
    "missing imports": {"small.repairs._add_imports": _nothing},
}
_OF_RETURNS: dict[str, Changes] = {
    "holding fields to printed values": {"kits.results.narrowed": lambda schema, _: schema}
}


def lines(questions: Sequence[Question], replies: Path, *, with_queries: bool) -> Iterator[str]:
    """Totals only, so the questions may be held out. `replies` lets a stopped run go on."""

    def run(changes: Changes) -> list[Outcome]:
        written.clear()
        with ExitStack() as stack:
            for name, value in (changes if with_queries else changes | _NO_QUERIES).items():
                stack.enter_context(patch(f"jupyter_agent.{name}", value))
            return [_ask(question) for question in questions]

    def right(outcomes: list[Outcome]) -> list[bool]:
        return [not fault(*pair) for pair in zip(questions, outcomes, strict=True)]

    def cost() -> str:
        return f"{len(written)} replies of {sum(map(len, written)):,} characters"

    is_official = questions[0].split == OFFICIAL
    written: list[str] = []
    with _remembering(replies, written):
        whole = run({})
        name = "As shipped" if with_queries else "With no typed query"
        yield f"{name}: {share(right(whole))}; {cost()}"
        for part, changes in (_OF_RETURNS if is_official else _PARTS).items():
            without = run(changes)
            pairs = list(zip(right(whole), right(without), strict=True))
            lost, gained = pairs.count((True, False)), pairs.count((False, True))
            other = sum(a.answer != b.answer for a, b in zip(whole, without, strict=True))
            yield (
                f"  without {part}: {sum(right(without))} right, lost {lost}, gained {gained} "
                f"(p = {sign_test(gained, lost):.2f}); {other} other texts; {cost()}"
            )
        if not with_queries:
            second = run({"small.model.generate": _sampled})
            judged = list(zip(right(whole), map(agree, whole, second), strict=True))
            yield f"  right where a second sample agrees: {share([r for r, a in judged if a])}"
            yield f"  right where it doesn't: {share([r for r, a in judged if not a])}"


def agree(one: Outcome, other: Outcome) -> bool:
    """The same text, or the numbers of one among those of the other."""
    a, b = ({round(n.value, 2) for n in numbers_in(each.answer)} for each in (one, other))
    return (a <= b or b <= a) if a and b else "" != one.answer == other.answer


def _ask(question: Question) -> Outcome:
    names = vars(sys.modules["__main__"])  # Where an agent in a script finds its variables.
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
            agent._options = Options(returns="Answer")
        result = [agent.run(text) for text in question.prompts][-1]
        fields = asdict(names["result"]) if question.fields and result.answer else {}
    has_chart = any(map(shows_chart, result.cells))
    answer = re.sub(r" at 0x\w+", "", result.answer)  # An address differs in every run.
    return Outcome(answer=answer, has_chart=has_chart, fields=fields)


@contextmanager
def _remembering(path: Path, written: list[str]) -> Iterator[None]:
    known = json.loads(path.read_text()) if path.exists() else {}
    ask: Callable[[RemoteModel, Request], Replying] = RemoteModel.reply

    def reply(self: RemoteModel, request: Request) -> Replying:
        key = hashlib.sha256(json.dumps(self.body(request)).encode()).hexdigest()
        if key not in known:
            given = yield from ask(self, request)
            known[key] = [given.message.content, given.cut_off]
            write_whole(json.dumps(known).encode(), path)
        written.append(known[key][0])
        return Reply(said("assistant", known[key][0]), known[key][1])

    with patch.object(RemoteModel, "reply", reply):
        yield
