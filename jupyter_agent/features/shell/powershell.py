"""The shell on Windows. The folder, the environment, and variables with text or a number last."""

import json
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from .dialect import Dialect, Piece
from .state import State, Variable

_SCRIPT = r"""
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


def quoted(text: str) -> str:
    """PowerShell takes typographic apostrophes for quotes too."""
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", text) + "'"


def _variable(name: str) -> str:
    escaped = re.sub("[{}`]", r"`\g<0>", name)
    return f"${name}" if re.fullmatch(r"[\w:]+", name) else f"${{{escaped}}}"


class PowerShell(Dialect):
    # Without the byte-order mark, Windows PowerShell reads a script in the old code page.
    name, tool, suffix, encoding = "PowerShell", "powershell", ".ps1", "utf-8-sig"
    volatile = re.compile(r"(?i)__agent_.*|LASTEXITCODE|PSCommandPath|PSScriptRoot|[_?^$]")

    def __init__(self, program: str) -> None:
        super().__init__(program)
        # With "-Command -", a statement of several lines would need an empty line after it.
        self.magic = (
            f"%%script {PureWindowsPath(program).stem} -NoProfile -NonInteractive "
            '-Command "iex ([Console]::In.ReadToEnd())"'
        )

    def prepare(self, command: str, state: State, folder: Path) -> list[str]:
        (folder / "main.ps1").write_text(_SCRIPT, self.encoding)
        # After `exit` the last line is not reached, and the status decides.
        noted = f"$__agent_succeeded = $true; {command}\n$__agent_succeeded = $?"
        return super().prepare(noted, state, folder)

    def _arguments(self, folder: Path) -> list[str]:
        options = ["-NoLogo", "-NoProfile", "-ExecutionPolicy", "Bypass"]
        return [self.program, *options, "-File", str(folder / "main.ps1")]

    def _read(self, path: Path) -> State:
        saved, variables = json.loads(path.read_text(self.encoding)), {}
        for name, value in saved["variables"].items():
            is_text = isinstance(value, str)
            literal = quoted(value) if is_text else "$" * isinstance(value, bool) + str(value)
            variables[name] = Variable(
                f"{_variable(name)} = {literal}", value if is_text else None, name[:4] == "env:"
            )
        return State(saved["folder"], variables)

    def _unset(self, name: str) -> Variable:
        return Variable(f"{_variable(name)} = $null", exported=name.startswith("env:"))

    def assignment(self, name: str, value: Sequence[Piece], *, exported: bool) -> str:
        pieces = [
            quoted(text) if not is_name else "$PWD.Path" if text == "PWD" else _variable(text)
            for text, is_name in value
        ]
        return f"{_variable(name)} = {' + '.join(pieces) or quoted('')}"

    def change_folder(self, path: str) -> str:
        return f"Set-Location -LiteralPath {quoted(path)} -ErrorAction Stop"

    def requirement(self, name: str, message: str) -> str:
        return f"if (-not {_variable(name)}) {{ throw {quoted(f'{name}: {message}')} }}"
