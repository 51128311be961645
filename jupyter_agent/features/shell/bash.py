"""The shell everywhere but on Windows. The script suits bash 3.2 too, which macOS has."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from ...safety.guard.shell import is_one_line
from .dialect import Dialect, Piece
from .state import State, Variable

# It becomes one line, so that bash's messages have the line numbers of the command.
_SCRIPT = r"""
__agent_save() {
  local IFS=$'\n' __agent_name;
  builtin printf '%s\0' "$PWD";
  for __agent_name in $(builtin compgen -v); do
    builtin printf '%s\0%s\0' "$__agent_name" "${!__agent_name}";
    builtin declare -p "$__agent_name"; builtin printf '\0';
  done;
  for __agent_name in $(builtin compgen -A function); do
    builtin printf '%s()\0\0' "$__agent_name";
    builtin declare -f "$__agent_name"; builtin printf '\0';
  done;
  builtin printf end;
};
__agent_end() {
  __agent_status=$?; builtin set +eux; __agent_save >|"$__agent_folder/after";
} 2>/dev/null;
__agent_folder=$1; shift;
__agent_save >"$__agent_folder/before" 2>/dev/null;
source "$__agent_folder/state.sh" 2>/dev/null;
trap '{ __agent_end; } 2>/dev/null' EXIT;
eval "$(<"$__agent_folder/command.sh")";
{ __agent_end; } 2>/dev/null; builtin exit $__agent_status
"""
_FLAGS = re.compile(r"declare -(\S*)")


class Bash(Dialect):
    name, tool, magic, suffix, encoding = "bash", "shell", "%%bash", ".sh", "utf-8"
    volatile = re.compile(
        r"__agent_.*|BASH(_[A-Z0-9_]+|OPTS|PID)|EPOCH(REALTIME|SECONDS)|S?RANDOM|SECONDS|LINENO|_"
        r"|PIPESTATUS|FUNCNAME|DIRSTACK|SHELLOPTS|HISTCMD|PWD|IFS|PS1|OPT(IND|ARG)|COLUMNS|LINES"
    )

    def _arguments(self, folder: Path) -> list[str]:
        script = " ".join(line.strip() for line in _SCRIPT.split("\n"))
        return [self.program, "-c", script, "bash", str(folder)]

    def _read(self, path: Path) -> State:
        folder, *fields, end = os.fsdecode(path.read_bytes()).split("\0")
        if end != "end":
            raise ValueError("it was cut short")
        variables = {}
        for name, value, code in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            flags = found[1] if (found := _FLAGS.match(code)) else "f"
            is_text = flags in ("-", "x")
            variables[name] = Variable(code.strip(), value if is_text else None, "x" in flags)
        return State(folder, variables)

    def _unset(self, name: str) -> Variable:
        flag = "-f " * name.endswith("()")
        return Variable(f"unset {flag}{shlex.quote(name.removesuffix('()'))}", exported=True)

    def assignment(self, name: str, value: Sequence[Piece], *, exported: bool) -> str:
        text = "".join(f'"${text}"' if is_name else shlex.quote(text) for text, is_name in value)
        return f"{'export ' * exported}{name}={text}"

    def change_folder(self, path: str) -> str:
        place = "~/" + shlex.quote(path[2:]) if path.startswith("~/") else shlex.quote(path)
        return f"cd {'./' * path.startswith('-')}{place} || exit"

    def requirement(self, name: str, message: str) -> str:
        return f': "${{{name}:?{message}}}"'

    def without_input(self, command: str) -> str:
        # A program that reads its input would swallow the lines after it.
        return command if is_one_line(command) else f"{{\n{command}\n}} </dev/null"
