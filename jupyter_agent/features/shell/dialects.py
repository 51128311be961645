"""What differs between bash and PowerShell, and which of them a platform gets."""

import json
import os
import re
import shlex
import shutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from ...safety.guard.shell import is_one_line
from .state import State, Variable

#: A piece of text, or the name of a variable whose value goes there.
Piece = tuple[str, bool]

# The script becomes one line, so that bash's messages have the line numbers of the command.
_BASH_SCRIPT = r"""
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

_POWERSHELL_SCRIPT = r"""
$__agent_folder = $PSScriptRoot
$ProgressPreference = 'SilentlyContinue'
[Console]::OutputEncoding = [Text.UTF8Encoding]::new($false)
function __agent_save($__agent_file) {
  $__agent_all = @{}
  foreach ($__agent_one in Get-ChildItem env:) {
    $__agent_all['env:' + $__agent_one.Name] = $__agent_one.Value
  }
  foreach ($__agent_one in Get-Variable -Scope Script) {
    $__agent_value = $__agent_one.Value
    if ($__agent_one.Options -eq 'None' -and $null -ne $__agent_value -and
        ($__agent_value -is [string] -or $__agent_value.GetType().IsPrimitive)) {
      $__agent_all[$__agent_one.Name] = $__agent_value
    }
  }
  $__agent_text = ConvertTo-Json @{folder = $PWD.ProviderPath; variables = $__agent_all}
  [IO.File]::WriteAllText((Join-Path $__agent_folder $__agent_file), $__agent_text)
}
__agent_save before
. (Join-Path $__agent_folder state.ps1)
$global:LASTEXITCODE = 0
$Error.Clear()
try { . (Join-Path $__agent_folder command.ps1) | Out-Default } finally { __agent_save after }
if ($LASTEXITCODE) { exit $LASTEXITCODE }
if (-not $__agent_succeeded) { exit 1 }
"""


class Dialect(ABC):
    """A command's process restores the variables, runs the command, and saves them again.

    So a command that is killed, or that exits, can't take the shell's state with it.
    """

    name: str
    tool: str
    #: A cell's first line.
    magic: str
    suffix: str
    encoding: str
    #: The variables that the shell itself changes.
    volatile: re.Pattern[str]

    def __init__(self, program: str) -> None:
        self.program = program

    def prepare(self, command: str, state: State, folder: Path) -> list[str]:
        """Writes the scripts into `folder`, and returns the command line that runs them."""
        definitions = "\n".join(variable.definition for variable in state.variables.values())
        for name, text in {"state": definitions, "command": command}.items():
            (folder / f"{name}{self.suffix}").write_bytes(
                f"{text}\n".encode(self.encoding, "surrogateescape")
            )
        return self._arguments(folder)

    def state_in(self, folder: Path) -> State | None:
        """None if the command saved no state, as after `exec`."""
        try:
            before, after = (self._read(folder / name) for name in ("before", "after"))
        except (OSError, ValueError):
            return None
        old, new = before.variables, after.variables
        changed = {name: one for name, one in new.items() if old.get(name) != one}
        changed |= {name: self._unset(name) for name in old if name not in new}
        kept = {name: one for name, one in changed.items() if not self.volatile.fullmatch(name)}
        return State(after.folder, kept)

    @abstractmethod
    def _arguments(self, folder: Path) -> list[str]: ...

    @abstractmethod
    def _read(self, path: Path) -> State: ...

    @abstractmethod
    def _unset(self, name: str) -> Variable: ...

    @abstractmethod
    def assignment(self, name: str, value: Sequence[Piece], *, exported: bool) -> str: ...

    @abstractmethod
    def change_folder(self, path: str) -> str: ...

    @abstractmethod
    def requirement(self, name: str, message: str) -> str:
        """Fails unless the variable is set."""

    def without_input(self, command: str) -> str:
        """For a cell, whose script comes by standard input."""
        return command


class Bash(Dialect):
    """The shell everywhere but on Windows. The script also suits the bash 3.2 of macOS."""

    name, tool, magic = "bash", "shell", "%%bash"
    suffix, encoding = ".sh", "utf-8"
    volatile = re.compile(
        r"__agent_.*|BASH(_[A-Z0-9_]+|OPTS|PID)|EPOCH(REALTIME|SECONDS)|S?RANDOM|SECONDS|LINENO|_"
        r"|PIPESTATUS|FUNCNAME|DIRSTACK|SHELLOPTS|HISTCMD|PWD|IFS|PS1|OPT(IND|ARG)|COLUMNS|LINES"
    )

    def _arguments(self, folder: Path) -> list[str]:
        script = " ".join(line.strip() for line in _BASH_SCRIPT.split("\n"))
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
        flag = "-f " if name.endswith("()") else ""
        return Variable(f"unset {flag}{shlex.quote(name.removesuffix('()'))}", exported=True)

    def assignment(self, name: str, value: Sequence[Piece], *, exported: bool) -> str:
        text = "".join(f'"${text}"' if is_name else shlex.quote(text) for text, is_name in value)
        return f"export {name}={text}" if exported else f"{name}={text}"

    def change_folder(self, path: str) -> str:
        if path.startswith("~/"):
            return f"cd ~/{shlex.quote(path[2:])} || exit"
        return f"cd {'./' if path.startswith('-') else ''}{shlex.quote(path)} || exit"

    def requirement(self, name: str, message: str) -> str:
        return f': "${{{name}:?{message}}}"'

    def without_input(self, command: str) -> str:
        # A program that reads its input would swallow the lines after it.
        return command if is_one_line(command) else f"{{\n{command}\n}} </dev/null"


def _ps_quoted(text: str) -> str:
    """PowerShell takes typographic apostrophes for quotes too."""
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", text) + "'"


def _ps_variable(name: str) -> str:
    escaped = re.sub("[{}`]", r"`\g<0>", name)
    return f"${name}" if re.fullmatch(r"[\w:]+", name) else f"${{{escaped}}}"


class PowerShell(Dialect):
    """Only the folder, the environment, and variables with text or a number are kept."""

    name, tool = "PowerShell", "powershell"
    # Without the byte-order mark, Windows PowerShell reads a script in the old code page.
    suffix, encoding = ".ps1", "utf-8-sig"
    volatile = re.compile(r"(?i)__agent_.*|LASTEXITCODE|PSCommandPath|PSScriptRoot|[_?^$]")

    def __init__(self, program: str) -> None:
        super().__init__(program)
        # With "-Command -", a statement of several lines would need an empty line after it.
        self.magic = (
            f"%%script {PureWindowsPath(program).stem} -NoProfile -NonInteractive "
            '-Command "iex ([Console]::In.ReadToEnd())"'
        )

    def prepare(self, command: str, state: State, folder: Path) -> list[str]:
        (folder / "main.ps1").write_text(_POWERSHELL_SCRIPT, self.encoding)
        # After `exit` the last line is not reached, and the status decides.
        noted = f"$__agent_succeeded = $true; {command}\n$__agent_succeeded = $?"
        return super().prepare(noted, state, folder)

    def _arguments(self, folder: Path) -> list[str]:
        options = ["-NoLogo", "-NoProfile", "-ExecutionPolicy", "Bypass"]
        return [self.program, *options, "-File", str(folder / "main.ps1")]

    def _read(self, path: Path) -> State:
        saved = json.loads(path.read_text(self.encoding))
        variables = {}
        for name, value in saved["variables"].items():
            is_text = isinstance(value, str)
            literal = _ps_quoted(value) if is_text else str(value)
            if isinstance(value, bool):
                literal = f"${literal}"
            variables[name] = Variable(
                f"{_ps_variable(name)} = {literal}", value if is_text else None, name[:4] == "env:"
            )
        return State(saved["folder"], variables)

    def _unset(self, name: str) -> Variable:
        return Variable(f"{_ps_variable(name)} = $null", exported=name.startswith("env:"))

    def assignment(self, name: str, value: Sequence[Piece], *, exported: bool) -> str:
        pieces = [
            _ps_quoted(text)
            if not is_name
            else "$PWD.Path"
            if text == "PWD"
            else _ps_variable(text)
            for text, is_name in value
        ]
        return f"{_ps_variable(name)} = {' + '.join(pieces) or _ps_quoted('')}"

    def change_folder(self, path: str) -> str:
        return f"Set-Location -LiteralPath {_ps_quoted(path)} -ErrorAction Stop"

    def requirement(self, name: str, message: str) -> str:
        return f"if (-not {_ps_variable(name)}) {{ throw {_ps_quoted(f'{name}: {message}')} }}"


def dialect_for(platform: str) -> Dialect:
    if platform == "win32":
        return PowerShell("pwsh" if shutil.which("pwsh") else "powershell")
    return Bash("bash")
