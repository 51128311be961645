"""`jupyter agent`. The status is 0 on success, 1 when the work failed and 2 on a wrong call."""

import argparse
import glob
import os
import re
import shlex
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from ..agent.options import MODES
from ..base import __version__
from ..base.errors import AgentError, UsageError
from ..base.patching import defer_slow_import
from ..features.export.arguments import FORCE_HELP, add_export_arguments, export_options

if TYPE_CHECKING:
    from ..base.settings import Settings

_SETTING_FLAGS = {
    "model": ("M", "provider:name, embedded, or acp:NAME for an outside agent"),
    "max_steps": ("N", "model replies before it must answer (20)"),
    "timeout": ("S", "seconds that one step may run (600)"),
    "approve": ("risky|all|none", "which steps need approval; here, that is a refusal (risky)"),
    "privacy": ("full|schema|local", "what may be sent to a model, and where (full)"),
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    defer_slow_import()
    try:
        status: int = arguments.command(arguments)
        return status
    except AgentError as error:
        _progress(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        _progress("Stopped.")
        return 1
    except BrokenPipeError:  # As after `| head`. Python's last flush would complain once more.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jupyter agent", description="Have an agent analyse data in a notebook."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="{ask,run,export,mcp,doctor}")

    ask = commands.add_parser("ask", help="answer one question, in a new notebook or a copy")
    ask.add_argument("question")
    ask.add_argument(
        "--data",
        action="append",
        default=[],
        metavar="PATH",
        help="a data file, or a quoted pattern",
    )
    ask.add_argument(
        "--notebook", type=Path, metavar="IN.ipynb", help="work on a copy of this notebook"
    )
    ask.add_argument("-o", "--output", type=Path, metavar="OUT.ipynb", help="save the notebook")
    ask.add_argument(
        "--mode", choices=MODES, help="chat runs no code; general has a shell and more"
    )
    ask.add_argument("--skill", metavar="NAME", help="follow this skill")
    ask.add_argument("--critic", action="store_true", help="have the work reviewed")
    ask.set_defaults(command=_ask)

    run = commands.add_parser("run", help="run every cell, answering open prompts")
    run.add_argument("notebook", type=Path, metavar="IN.ipynb")
    run.add_argument("-o", "--output", type=Path, metavar="OUT.ipynb", help="default: in place")
    run.add_argument(
        "-p",
        "--parameters",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a variable of the cell tagged `parameters`, as papermill does",
    )
    run.add_argument(
        "--refresh", action="store_true", help="reword the answers whose numbers have changed"
    )
    run.set_defaults(command=_run)

    for command in (ask, run):
        command.add_argument("--force", action="store_true", help=FORCE_HELP)
        for name, (metavar, text) in _SETTING_FLAGS.items():
            command.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=text)

    export = commands.add_parser("export", help="write a notebook that needs no agent")
    export.add_argument("notebook", type=Path, metavar="IN.ipynb")
    add_export_arguments(export)
    export.add_argument(
        "--allow-risky",
        action="store_true",
        help="let --verify run programs, connect and change databases without asking",
    )
    export.set_defaults(command=_export)

    mcp = commands.add_parser("mcp", help="serve a notebook to an outside agent, over stdio")
    mcp.add_argument(
        "--notebook", type=Path, metavar="PATH", help="default: the one that is open, or a new one"
    )
    mcp.set_defaults(command=_mcp)

    doctor = commands.add_parser("doctor", help="check the set-up, and say how to fix it")
    doctor.add_argument("--model", metavar="M", help="check this model instead")
    doctor.set_defaults(command=_doctor)
    return parser


def _ask(arguments: argparse.Namespace) -> int:
    from nbformat.v4 import new_code_cell, new_notebook

    from ..agent.run import check_prompt
    from ..base.settings import load_settings
    from ..data.files.sources import find_sources
    from ..models.choose import choose_model
    from ..notebook.files import KERNELSPEC
    from .headless.recurring import RecurringRunner
    from .headless.saving import Saving

    check_prompt(arguments.question)
    for path in arguments.data:
        find_sources(path)
    flags = {name: getattr(arguments, name) for name in _SETTING_FLAGS}
    settings = load_settings(flags | {"model": None})
    choose_model(settings, arguments.model)
    output = arguments.output
    # The saved notebook will run from its own folder.
    homes = [path.resolve().parent for path in (output, arguments.notebook) if path]
    moves = any(home != Path.cwd().resolve() for home in homes)
    paths = [_absolute(path) if moves else path for path in arguments.data]
    words = [("data", path) for path in paths] + list(flags.items())
    words += [("mode", arguments.mode), ("skill", arguments.skill)]
    line = "".join(f" --{k.replace('_', '-')}{_value(v)}" for k, v in words if v is not None)
    if arguments.critic:
        line += " --critic"
    if arguments.notebook:
        return _take_over(arguments, f"%%agent{line}", settings)
    sources = ["%load_ext jupyter_agent", f"%%agent{line}\n{arguments.question}"]
    notebook = new_notebook(
        cells=[new_code_cell(source) for source in sources], metadata={"kernelspec": KERNELSPEC}
    )
    with _writing(output, "ask", settings.timeout, force=arguments.force):
        saving = Saving(notebook, output, "ask", _progress)
        runner = RecurringRunner(
            notebook, Path.cwd(), answer=_answer, progress=_progress, save=saving.save
        )
        with saving.after(runner):
            runner.run(own_kernel=True, flags={})
    return 0


def _take_over(arguments: argparse.Namespace, line: str, settings: "Settings") -> int:
    from ..notebook.files import KERNELSPEC, language_of, read_notebook
    from .headless.saving import Saving
    from .headless.takeover import Takeover

    source, output = arguments.notebook, arguments.output
    notebook, folder = read_notebook(source, number_cells=True), source.resolve().parent
    if output and output.exists() and output.samefile(source):
        raise UsageError(
            f"{source} is never changed: the work is done on a copy. Name that with -o."
        )
    if (language := language_of(notebook)) != "python":
        raise UsageError(f"{source} is in {language}, and the agent works in Python notebooks.")
    if (kernel := notebook.metadata.get("kernelspec", {}).get("name")) not in (None, "python3"):
        _progress(f"The copy uses this command's Python, and not the kernel {kernel}.")
    notebook.metadata["kernelspec"] = KERNELSPEC
    if not output:
        _progress("The copy will not be saved. To keep it, add -o NEW.ipynb.")
    elif output.resolve().parent != folder:
        _progress(f"The cells run in {folder}. Their relative paths may not work from {output}.")
    given = {name: getattr(arguments, name) for name in _SETTING_FLAGS}
    # As flags, which a `%config` line in the notebook can't override.
    flags = {name: value for name, value in given.items() if value} | {"approve": settings.approve}
    with _writing(output, "ask", settings.timeout, force=arguments.force):
        saving = Saving(notebook, output, "ask", _progress)
        runner = Takeover(
            notebook,
            folder,
            line=line,
            request=arguments.question,
            answer=_answer,
            progress=_progress,
            save=saving.save,
        )
        with saving.after(runner):
            return 0 if runner.take_over(flags) else 1


def _absolute(path: str) -> str:
    from ..data.files.sources import is_address, is_pattern

    if is_address(path):
        return path
    # The folder's own name may have brackets, which are no part of the pattern.
    folder = glob.escape(str(Path.cwd())) if is_pattern(path) else Path.cwd()
    return str(Path(folder, Path(path).expanduser()))


def _value(text: str) -> str:
    """A flag's value as it follows the flag on a magic's line."""
    if not text.isprintable():
        raise UsageError(f"{text!r} has a character that can't stand in a cell. Rename it.")
    plain_word = re.fullmatch(r"[^\s'\"]+", text)
    return ("=" if text.startswith("-") else " ") + (text if plain_word else shlex.quote(text))


def _run(arguments: argparse.Namespace) -> int:
    from ..base.settings import load_settings
    from ..notebook.files import read_notebook
    from ..notebook.parameters import parse_parameters, set_parameters
    from .headless.recurring import RecurringRunner, inputs_of_last_run
    from .headless.saving import Saving

    flags = {name: getattr(arguments, name) for name in _SETTING_FLAGS}
    settings = load_settings(flags)
    given = {name: value for name, value in flags.items() if value is not None}
    parameters = parse_parameters(arguments.parameters)
    source, output = arguments.notebook, arguments.output or arguments.notebook
    read_notebook(source)  # A wrong name is the first thing to say.
    writer = "" if output.exists() and output.samefile(source) else "run"
    with _writing(output, writer, settings.timeout, force=arguments.force):
        notebook = read_notebook(source)
        saving = Saving(notebook, output, writer, _progress)
        sources = [cell.source for cell in notebook.cells]
        for warning in set_parameters(notebook, parameters):
            _progress(f"Warning: {warning}")
        runner = RecurringRunner(
            notebook,
            source.resolve().parent,
            refresh=arguments.refresh,
            has_new_parameters=sources != [cell.source for cell in notebook.cells],
            earlier_inputs=inputs_of_last_run(source, output),
            answer=_answer,
            progress=_progress,
            save=saving.save,
        )
        with saving.after(runner):
            runner.run(own_kernel=False, flags=given)
    if stale := runner.stale_answers():
        raise AgentError(stale)
    return 0


@contextmanager
def _writing(output: Path | None, writer: str, patience: float, *, force: bool) -> Iterator[None]:
    """`writer` is the command, or empty for a notebook that is run in place."""
    from ..notebook.files import check_replaceable, check_writable, file_lock

    if output is None:
        yield
        return
    check_writable(output)
    with file_lock(output, _progress, patience):
        if writer and not force:
            check_replaceable(output, writer, _confirm_in_terminal())
        yield


def _export(arguments: argparse.Namespace) -> int:
    from ..features.export.exporting import export_notebook

    ask = _confirm_in_terminal()
    # As Ctrl+C does, so that the verifying kernel and its files are cleared away.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        report = export_notebook(
            arguments.notebook,
            folder=arguments.notebook.resolve().parent,
            **export_options(arguments),
            confirm_replacing=ask,
            confirm=(lambda question: True) if arguments.allow_risky else ask,
            progress=_progress,
        )
    finally:
        signal.signal(signal.SIGTERM, before)
    for warning in report.warnings:
        _progress(f"Warning: {warning}")
    _answer(report.text(with_warnings=False))
    return 0 if report.ok else 1


def _confirm_in_terminal() -> Callable[[str], bool] | None:
    """A scheduler may give us a terminal for input, and send the question to a log."""
    is_seen = all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
    return _confirm if is_seen else None


def _confirm(question: str) -> bool:
    _progress(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _mcp(arguments: argparse.Namespace) -> int:
    if not (find_spec("mcp") and find_spec("jupyter_server")):
        raise AgentError("This needs the extra `mcp`. Install it with: pip install '.[mcp]'")
    from .mcp_server.server import serve

    serve(arguments.notebook)
    return 0


def _doctor(arguments: argparse.Namespace) -> int:
    from .doctor import examine

    return 0 if examine(arguments.model, _answer) else 1


def _answer(text: str) -> None:
    _write(text, sys.stdout)


def _progress(text: str) -> None:
    _write(text, sys.stderr)


def _write(text: str, stream: TextIO) -> None:
    from ..agent.observations import plain
    from ..base.secrets import masked

    # Escape codes in a model's text or in data would be obeyed by the terminal.
    encoding = stream.encoding or "utf-8"
    text = masked(text)
    print(plain(text).encode(encoding, "replace").decode(encoding), file=stream, flush=True)
