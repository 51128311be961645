"""The flags of `jupyter agent export` and `%agent export`."""

import argparse
from pathlib import Path
from typing import Any

SUFFIXES = (".ipynb", ".py", ".html", ".md", ".pdf", ".docx", ".pptx")
FORCE_HELP = "replace OUT even if we did not write it, or it has been changed since"


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    """Each flag is stored under the name that `export_notebook` has for it."""
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help=f"its ending chooses the format: {', '.join(SUFFIXES)}",
    )
    parser.add_argument(
        "--report",
        action="store_true",
        help="write the findings, charts and caveats for a reader, with no requests or code",
    )
    parser.add_argument(
        "--prune", action="store_true", help="keep only what the answers and charts depend on"
    )
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="CELL_ID",
        help="prune to this cell and what it depends on; may be given more than once",
    )
    parser.add_argument(
        "--verify", action="store_true", help="run it in a fresh kernel, and compare the outputs"
    )
    parser.add_argument("--force", action="store_true", help=FORCE_HELP)


def export_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The values of those flags, from a command that has more."""
    names = ("output", "report", "prune", "keep", "verify", "force")
    return {name: getattr(arguments, name) for name in names}
