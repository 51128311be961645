"""The R that rpy2 runs inside this process: starting it, stopping it in a step, and undoing."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import FrameType
from typing import Any

from ...agent.interrupts import Interrupts
from ...base.errors import AgentError
from ...safety.undo.keepers import Keeper

_GET_R = "Install R, as with `apt install r-base r-base-dev` or from r-project.org"
_GET_RPY2 = "install jupyter-data-agent for the kernel again, with the extra: pip install '.[r]'"
_REBUILD = (
    "pip install --force-reinstall --no-cache-dir --no-binary rpy2-rinterface "
    "rpy2 'rpy2-rinterface<3.6.6'"
)
# Returns a function that undoes the set-up. While R sleeps, SIGINT reaches R alone, so R has to
# report it. While R waits for a program, SIGINT is ignored, so R has to ask afterwards.
_ENTER_STEP = """function(is_due) {
  base <- baseenv()
  put <- function(name, value) {
    unlockBinding(name, base); assign(name, value, base); lockBinding(name, base)
  }
  interrupted <- FALSE
  note <- function() {
    interrupted <<- TRUE
    .Internal(seterrmessage("Interrupted"))
  }
  no_exit <- function(...) stop("A step can't quit R.", call. = FALSE)
  asking <- function(run) function(...) {
    on.exit(if (is_due()) { note(); invokeRestart("abort") })
    run(...)
  }
  own <- mget(c("q", "quit", "system", "system2"), base)
  Map(put, names(own), list(no_exit, no_exit, asking(own$system), asking(own$system2)))
  before <- options(interrupt = note)
  function() {
    options(before)
    Map(put, names(own), own)
    interrupted
  }
}"""
_SYNTAX_ERROR = """function(code) {
  tryCatch({ parse(text = code, keep.source = FALSE); "" }, error = conditionMessage)
}"""

_SAVE = """function() {
  home <- globalenv()
  active <- vapply(names(home), bindingIsActive, TRUE, home)
  list(
    values = mget(sort(names(home)[!active], method = "radix"), home),
    attached = search(),
    options = options()
  )
}"""
# A package that was loaded since needs the options that it has added.
_IS_SAME = """function(old, new) {
  identical(old$values, new$values, num.eq = FALSE, ignore.srcref = FALSE) &&
    identical(old$attached, new$attached) &&
    identical(old$options, new$options[names(old$options)])
}"""
_RESTORE = """function(old, new) {
  if (is.null(old)) old <- list(values = list(), attached = paste0("package:", c(
    "base", getOption("defaultPackages"))))
  rm(list = names(new$values), envir = globalenv())
  list2env(old$values, globalenv())
  for (name in setdiff(new$attached, c(old$attached, ".GlobalEnv", "Autoloads", "package:tools")))
    suppressWarnings(detach(name, character.only = TRUE, force = TRUE))
  for (name in rev(grep("^package:", setdiff(old$attached, search()), value = TRUE)))
    suppressMessages(library(sub("package:", "", name), character.only = TRUE))
  if (length(old$options)) options(old$options[!mapply(
    identical, old$options, new$options[names(old$options)])])
  NULL
}"""


def is_started() -> bool:
    return hasattr(sys.modules.get("rpy2.robjects"), "r")


@cache
def r_function(source: str) -> Any:
    """The function sees none of the user's names, and converts no argument or result."""
    r = import_module("rpy2.rinterface")
    return r.baseenv["eval"](r.parse(source), r.baseenv)


def start(interrupts: Interrupts) -> None:
    """Raises AgentError, with advice, where R can't run."""
    if is_started():
        return
    has_r = bool(shutil.which("R") or os.environ.get("R_HOME"))
    if not find_spec("rpy2"):
        advice = f"To get it, {_GET_RPY2}" if has_r else f"{_GET_R}. Then {_GET_RPY2}"
        raise AgentError(f"R needs the package rpy2, which this kernel lacks. {advice}")
    # In another process first, because an R that can't start takes its process with it.
    command = [sys.executable, "-c", "import rpy2.robjects"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with interrupts.allowed():
        trial = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    if trial.returncode and not has_r:
        raise AgentError(f"R was not found. {_GET_R}, or put its folder in R_HOME.")
    if trial.returncode:
        cause = (trial.stderr.decode(errors="replace").strip() or "it crashed").splitlines()[-1]
        raise AgentError(
            f"rpy2 can't start R ({cause}). Check that R runs, and that R_HOME is unset or "
            f"right. Then build an rpy2 that fits this R: {_REBUILD}"
        )
    with _keeping_sigint():
        import_module("rpy2.robjects")


def syntax_error(code: str) -> str:
    """rpy2's own message wouldn't say where the error is."""
    return str(r_function(_SYNTAX_ERROR)(code)[0])


@contextmanager
def in_step(interrupts: Interrupts) -> Iterator[None]:
    """Lets Stop and the time limit reach R code, and keeps `quit()` from ending the kernel."""
    with ExitStack() as stack:
        handler = stack.enter_context(_keeping_sigint())
        if is_started():
            rlib = import_module("rpy2.rinterface_lib.openrlib").rlib
            flag = "UserBreak" if os.name == "nt" else "R_interrupts_pending"
            r = import_module("rpy2.rinterface")
            is_due = r.rternalize(lambda: r.BoolSexpVector([interrupts.is_due()]))
            leave = r_function(_ENTER_STEP)(is_due)

            def relay(signum: int, frame: FrameType | None) -> None:
                setattr(rlib, flag, 1)
                try:
                    handler(signum, frame)
                except KeyboardInterrupt:
                    if not _is_called_by_r(frame):  # R would only print the exception, and go on.
                        raise

            @stack.callback
            def end() -> None:
                if handler:
                    signal.signal(signal.SIGINT, handler)
                setattr(rlib, flag, 0)
                if leave()[0] and not interrupts.is_due():
                    interrupts.stopped = True

            if handler:
                signal.signal(signal.SIGINT, relay)
        yield


@contextmanager
def _keeping_sigint() -> Iterator[Any]:
    """rpy2 replaces the handler as it starts, and `Sys.sleep` puts it back with other flags."""
    handler = signal.getsignal(signal.SIGINT)
    is_ours = callable(handler) and threading.current_thread() is threading.main_thread()
    try:
        yield handler if is_ours else None
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, handler)


def _is_called_by_r(frame: FrameType | None) -> bool:
    while frame and frame.f_globals.get("__name__") != "rpy2.rinterface_lib.callbacks":
        frame = frame.f_back
    return frame is not None


class RState(Keeper):
    """R's variables, attached packages and options. The state is None until R has started.

    R copies a value before it changes one that is shared, so keeping the old values is enough.
    """

    def save(self, value: Any) -> Any:
        return r_function(_SAVE)() if is_started() else None

    def is_same(self, value: Any, state: Any) -> bool:
        now = self.save(value)
        if state is None:
            return now is None or not len(now[0])
        return bool(r_function(_IS_SAME)(state, now)[0])

    def restore(self, value: Any, state: Any) -> None:
        null = r_function("function() NULL")()
        r_function(_RESTORE)(null if state is None else state, self.save(value))
