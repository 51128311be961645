"""What a command's text shows. Whatever is not plainly understood counts as doing anything."""

import os
import re
import shlex

from ...agent.effects import Effect
from .places import reading, running

MAX_FOLDERS = 8

# No substitution, here-document, comment or group.
_PLAIN_PIECE = re.compile(
    r"""(?: (?<!\$)'[^']*' | "(?:\\.|\$(?!\()|[^"\\`$])*+" | \\. | \$\{\w+\} | [<>]& | &> | \{\}
          | (?<=[^\s;&|])\# | <(?!<) | [^'"\\`;&|\n(){}<\#] )++""",
    re.VERBOSE | re.DOTALL,
)
_KEYWORD = re.compile(
    r"\A\s*(?:(if|then|elif|else|fi|for|while|until|do|done|case|time|!)(\s+|$))+"
)
_ASSIGNMENT = re.compile(r"\w+\+?=|\$[\w:]+\s*=")
_HERE_DOCUMENT = re.compile(r"""(?s)[^\n]*<<-?\s*['"]?(\w+)[^\n]*\n(?:(?!\t*\1\n)[^\n]*\n)*\t*\1""")
_HARMLESS_REDIRECTION = re.compile(r"[\d&]?>\s*(/dev/null|&\d|\$null)(?!\S)")
# Programs that only show what is there. One that counts or sorts gives a result, and is not here.
_LOOK = re.compile(
    r"""(?isx) ( ls | cat | head | tail | pwd | cd | file | stat | which | type | tree(?!.*\s-o)
      | realpath | basename | dirname | whoami | uname | printenv | env$ | true | sleep | ps
      | (echo|printf|write-output)(?!.*\d)
      | (e?grep|rg|select-string)(?!.*\s(-[a-z]*c[a-z]*|--count|--pre)\b)
      | find(?!.*\s-(exec|ok|delete|f(print|ls)))
      | sed\s+-n\s+['"]?[\d,$]+p['"]?(?!.*\s-)
      | git\s+(status|log|diff|show|ls-files)(?!.*--output)
      | command\s+-v | [\w.-]+\s+--(version|help)$
      | export | unset | dir | get-(childitem|content|item|location|command) | set-location
    ) (\s.*)?"""
)
_CHANGE_OF_FOLDER = re.compile(r"""\bcd +(?:['"]([^'"\n]+)['"]|([^\s;&|()]+))""")
_SETS = re.compile(r"""(?s)(export|source|\.|set|unset|eval)\s.*""")


def simple_commands(command: str) -> list[str] | None:
    """The commands between `;`, `&&`, `|` and the like. None for anything more complex."""
    if _PLAIN_PIECE.sub("", command).strip(";&|\n"):
        return None
    pieces = [piece.strip() for piece in _PLAIN_PIECE.findall(command) if piece.strip()]
    return None if not pieces or any(map(_KEYWORD.match, pieces)) else pieces


def effects_of(command: str, shell: str, folder: str) -> list[Effect]:
    """A rule for `git *` must not let `git log; rm x` or `git $(rm x)` pass."""
    pieces = simple_commands(command)
    # In PowerShell a backslash escapes nothing, so what looks quoted may not be.
    if pieces is None or (shell != "bash" and re.search(r"""\\["';&|\n]|[‘’‚‛“”„\r]""", command)):
        pieces = [f"{shell}: {command}"]
    return [*dict.fromkeys([*map(running, pieces), *credentials_in(command, folder)])]


def possible_effects(command: str) -> list[Effect]:
    """For rules that deny. These may be no more than words in a string."""
    pieces = re.split(r"[;&|\n(){}`]", command.removeprefix("bash: "))
    return [running(bare) for piece in pieces if (bare := _KEYWORD.sub("", piece).strip())]


def credentials_in(command: str, folder: str) -> list[Effect]:
    return [effect for path in files_in(command, folder) for effect in reading(path)]


def files_in(command: str, folder: str) -> list[str]:
    """The files that the command names, relative to `folder` or to one that it changes to."""
    folders = [folder]
    for quoted, bare in _CHANGE_OF_FOLDER.findall(command)[:MAX_FOLDERS]:
        folders.append(os.path.join(folders[-1], os.path.expanduser(quoted or bare)))
    words = dict.fromkeys(re.findall(r"""[^\s'"`;&|<>()=@]{1,1000}""", command))
    names = [os.path.expanduser(os.path.expandvars(word)) for word in words]
    paths = dict.fromkeys(os.path.join(one, name) for one in folders for name in names)
    return [*filter(os.path.isfile, paths)]


def may_fetch_secrets(command: str) -> bool:
    """Whether the command gives a variable a value that its text doesn't show."""
    return bool(
        re.search(r"""(^|[\s;&|(])(source|eval)\s|(?m:^|[;&|(])\s*\.\s|="?(\$\(|`)""", command)
    )


def only_looks(command: str) -> bool:
    """Setting the folder or a variable counts too, as later cells repeat those."""
    pieces = simple_commands(_HARMLESS_REDIRECTION.sub("", command))
    return pieces is not None and all(
        ">" not in piece and (_LOOK.fullmatch(piece) or _is_assignment(piece)) for piece in pieces
    )


def only_sets(command: str) -> bool:
    """Whether the command only sets variables, as `source .env` and `export A=$(cat a)` do."""
    pieces = simple_commands(re.sub(r"\$\([^()]*\)", "x", command))
    return pieces is not None and all(_SETS.fullmatch(one) or _is_assignment(one) for one in pieces)


def is_one_line(command: str) -> bool:
    """Whether bash reads the whole command before running any part."""
    joined = re.sub(r"(\\|&&|\|)\n", " ", command)
    is_single = len(simple_commands(command) or ()) == 1
    return is_single or "\n" not in joined or bool(_HERE_DOCUMENT.fullmatch(joined))


def without_ampersand(command: str) -> str:
    """Models start a server with a last `&`, as they would in a terminal."""
    return re.sub(r"(?<![&\\>])&\Z", "", command).rstrip()


def _is_assignment(piece: str) -> bool:
    try:
        return all(map(_ASSIGNMENT.match, shlex.split(piece))) or bool(
            re.fullmatch(r"\$[\w:]+\s*=\s*('[^']*'|\d+)", piece)
        )
    except ValueError:
        return False
