"""`python -m benchmarks.accuracy`. The status is 1 if a run broke off, and 2 on a wrong call."""

import argparse
import os
import signal
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from jupyter_agent.base.errors import AgentError, UsageError
from jupyter_agent.base.settings import Settings, load_settings

from ..peers.environments import BUILD
from . import dabench, databench, first, ours, peer, report
from .endpoint import connect
from .questions import HELD_OUT, OFFICIAL, Question, sample
from .runs import Run, data_of
from .scoring import Outcome

DATABENCH = ("tuning", HELD_OUT)
# They change no answer, or are secret.
_NO_PART_OF_A_RUN = {"model", "base_url", "api_key", "cache_dir", "engine_idle"}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if getattr(arguments, "model", None):
        os.environ["JUPYTER_AGENT_MODEL"] = arguments.model
    try:
        arguments.command(arguments)
    except AgentError as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("Stopped. Run this again to go on.", file=sys.stderr)
        return 1
    except BrokenPipeError:  # As after `| head`. Python's last flush would complain once more.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.accuracy", epilog="See benchmarks/accuracy/README.md."
    )
    commands = parser.add_subparsers(required=True)
    run = commands.add_parser("run", help="ask the questions that a run has not answered yet")
    run.add_argument("--peer", choices=peer.PEERS, help="ask this, and not our agent")
    timing = commands.add_parser("first", help="time the first answer after a start")
    timing.add_argument("--starts", type=_count, default=2, help="starts to time (2)")
    timing.add_argument("--later", type=int, choices=(1, 2, 3), default=3, help="answers (3)")
    ablate = commands.add_parser("ablate", help="ask a small model without each part of its help")
    ablate.add_argument("--without", nargs="+", metavar="PART", help="only these parts")
    show = commands.add_parser("report", help="score a run's answers again")
    show.add_argument("label")
    compare = commands.add_parser("compare", help="compare two runs, question by question")
    compare.add_argument("old")
    compare.add_argument("new")

    for command in (run, timing, ablate):
        command.add_argument("--label", required=True, help="the run's name, by which it resumes")
        command.add_argument("--model", help="in place of JUPYTER_AGENT_MODEL")
    for command in (run, timing):
        command.add_argument("--seconds", type=_count, default=900, help="for a prompt (900)")
    for command in (run, timing, ablate, show, compare):
        splits = (*DATABENCH, "dabench", OFFICIAL)
        command.add_argument("--split", nargs="+", choices=splits, default=["tuning"])
        command.add_argument("--databench", type=Path, metavar="FOLDER")
        command.add_argument("--dabench", type=Path, metavar="FOLDER")
        command.add_argument("--level", nargs="+", help="easy, hard ...; or boolean, number ...")
        command.add_argument("--only", nargs="+", metavar="ID", help="these questions")
        command.add_argument("--sample", type=_count, metavar="N", help="so many of each split")
        command.add_argument("--seed", type=int, default=0, help="of the sample (0)")
    jobs = {run: _run, timing: _first, ablate: _ablate, show: _report, compare: _compare}
    for command, does in jobs.items():
        command.add_argument("--build", type=Path, default=BUILD, metavar="FOLDER")
        command.set_defaults(command=does)
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("it must be a whole number, 1 or more")
    return int(text)


def _chosen(arguments: argparse.Namespace) -> list[list[Question]]:
    """A list for each split."""
    if HELD_OUT in arguments.split and (arguments.level or arguments.only):
        raise UsageError(f"Only totals are told of {HELD_OUT}, so it takes no --level or --only.")
    chosen = []
    for split in arguments.split:
        every = (
            databench.questions(split, arguments.databench)
            if split in DATABENCH
            else dabench.questions(split, arguments.dabench)
        )
        kept = [q for q in every if q.level in (arguments.level or [q.level])]
        kept = [q for q in kept if q.id in (arguments.only or [q.id])]
        if not kept:
            levels = ", ".join(sorted({q.level for q in every}))
            raise UsageError(
                f"No question of {split} is left. Its levels are {levels}, and its ids are like "
                f"{every[0].id}."
            )
        chosen.append(sample(kept, arguments.sample, arguments.seed) if arguments.sample else kept)
    return chosen


def _begin(arguments: argparse.Namespace, model: str, **more: object) -> Run:
    run, settings, usual = (
        Run(arguments.build.resolve(), arguments.label),
        load_settings(),
        Settings(),
    )
    names = sorted(set(Settings.class_trait_names(config=True)) - _NO_PART_OF_A_RUN)
    changed = {
        n: str(getattr(settings, n)) for n in names if getattr(settings, n) != getattr(usual, n)
    }
    run.begin({"system": "jupyter_agent", "model": model} | more | changed)
    _say([_heading(run)])
    return run


def _run(arguments: argparse.Namespace) -> None:
    splits = _chosen(arguments)
    if arguments.peer and OFFICIAL in arguments.split:
        raise UsageError("The official split needs --returns, which no peer has. Use dabench.")
    system = {"system": arguments.peer} if arguments.peer else {}
    run = _begin(arguments, connect().name, **system, seconds=arguments.seconds)
    if arguments.peer:
        _say([f"To stop it: kill {os.getpid()}"])
    for questions in splits:
        for number, question in enumerate(questions, 1):
            if not run.outcome(question):
                run.keep(question, outcome := _ask(run, question, arguments))
                hidden = f"{question.split}: {number} of {len(questions)} asked"
                _say([hidden if question.split == HELD_OUT else report.verdict(question, outcome)])
        _say(report.totals(run, questions))


def _ask(run: Run, question: Question, arguments: argparse.Namespace) -> Outcome:
    # Each time, because the embedded engine may have died or gone idle.
    model, keep = connect(), run.path(question)
    keep.parent.mkdir(parents=True, exist_ok=True)
    # Running a notebook leaves this signal to end us at once, and a peer's process would go on.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with data_of(question) as folder:
        if arguments.peer:
            code = peer.code_digest(arguments.peer)
            outcome = peer.ask(arguments.peer, question, folder, keep, model, arguments.seconds)
        else:
            code = ours.code_digest()
            outcome = ours.ask([question], folder, keep, arguments.seconds)[0]
    outcome.code = code
    return outcome


def _first(arguments: argparse.Namespace) -> None:
    asked = first.of_one_table(_chosen(arguments)[0], 1 + arguments.later)
    with first.own_engines():
        # This is the first start: the model's full name is known only once it is there.
        with first.started() as model:
            run = _begin(arguments, model.name, seconds=arguments.seconds)
            rounds = [first.measure(run, 1, asked, arguments.seconds)]
        for start in range(2, arguments.starts + 1):
            with first.started():
                rounds.append(first.measure(run, start, asked, arguments.seconds))
    first.keep(run, rounds)
    _say(first.lines(run))


def _ablate(arguments: argparse.Namespace) -> None:
    from . import ablation  # It imports the whole agent.

    served, splits = connect(), _chosen(arguments)
    if not served.is_small:
        raise UsageError(f"{served.name} gets no help for small models. Name one with --model.")
    # Some of the replies are to held-out questions.
    folder = _begin(arguments, served.name).build / HELD_OUT / arguments.label
    folder.mkdir(parents=True, exist_ok=True)
    for questions in splits:
        _say(ablation.lines(questions, folder / "replies.json", arguments.without))


def _report(arguments: argparse.Namespace) -> None:
    run = Run(arguments.build, arguments.label)
    _say([_heading(run), *first.lines(run)])
    for questions in _chosen(arguments):
        _say(report.totals(run, questions, each=True))


def _compare(arguments: argparse.Namespace) -> None:
    old, new = Run(arguments.build, arguments.old), Run(arguments.build, arguments.new)
    _say([_heading(old), _heading(new)])
    for questions in _chosen(arguments):
        _say(report.comparison(old, new, questions))


def _heading(run: Run) -> str:
    return f"{run.label}: " + ", ".join(f"{name}={value}" for name, value in run.setup.items())


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, flush=True)


if __name__ == "__main__":
    sys.exit(main())
