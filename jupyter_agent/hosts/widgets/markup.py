"""The run view as HTML. Styles are inline, because our extension may not be there."""

from collections.abc import Sequence
from html import escape

from ...base.text import clipped
from .report import Attempt, Item, RunReport
from .summary import Summary

SHOWN_TEXT_CHARACTERS = 4000

_MARKS = {"pending": "○", "running": "▸", "done": "✓", "failed": "✗", "blocked": "⊘"}
_MARKS |= {"skipped": "–", "stopped": "–"}
_FONT = "font-size:var(--jp-ui-font-size1,13px);line-height:1.5;overflow-wrap:anywhere"
_QUIET = "color:var(--jp-ui-font-color2,gray)"
_WARNING = "padding-left:8px;border-left:3px solid var(--jp-warn-color1,orange)"
_CODE = (
    "margin:4px 0;padding:4px 8px;white-space:pre-wrap;"
    "border-left:2px solid var(--jp-border-color1,silver)"
)


def live_parts(report: RunReport, *, with_code: bool) -> list[str]:
    """Always as many parts, so that one can change while the user reads or unfolds another."""
    bar = ""
    if report.fraction is not None:
        bar = f' <progress value="{report.fraction:.3f}"></progress> {report.fraction:.0%}'
    text = report.text.strip() or report.reasoning.strip()
    if len(text) > SHOWN_TEXT_CHARACTERS:
        text = "…" + text[-SHOWN_TEXT_CHARACTERS:]
    tone = "" if report.text.strip() else f"{_QUIET};font-style:italic"
    return [
        _block(_status(f"{report.activity}…", report.summary.brief, bar)),
        _checklist(report.checklist),
        _notices(report.remarks),
        _attempts(report.attempts),
        _block(escape(text), f"white-space:pre-wrap;{tone}"),
        _block(_code(report.code) if with_code and report.code else ""),
    ]


def final_bundle(
    summary: Summary,
    notices: Sequence[str] = (),
    attempts: Sequence[Attempt] = (),
    items: Sequence[Item] = (),
    notebook_total: str = "",
) -> dict[str, object]:
    warnings = summary.warnings.splitlines()
    usage = [f"This run: {summary.spending}"] if summary.spending else []
    if notebook_total:
        usage.append(notebook_total)
    status = _status(summary.heading, summary.brief)
    if usage:
        status = _folded(status, _notices(usage))
    html = _block(status) + _checklist(items)
    html += _notices(notices) + _attempts(attempts)
    html += "".join(_block(escape(warning), _WARNING) for warning in warnings)
    lines = [f"{summary.heading} · {summary.brief}", *map(str, items), *notices, *usage, *warnings]
    return {"text/html": html, "text/plain": "\n".join(lines)}


def _block(html: str, style: str = "") -> str:
    # The class keeps MathJax from reading prices as formulas.
    return (
        html and f'<div class="mathjax_ignore tex2jax_ignore" style="{_FONT};{style}">{html}</div>'
    )


def _status(heading: str, figures: str, bar: str = "") -> str:
    return f'<b>{escape(heading)}</b>{bar} <span style="{_QUIET}">· {escape(figures)}</span>'


def _checklist(items: Sequence[Item]) -> str:
    return "".join(map(_item, items))


def _item(item: Item) -> str:
    html = (
        f'<span role="img" aria-label="{escape(item.status)}" title="{escape(item.status)}" '
        f'style="display:inline-block;width:1.4em">{_MARKS.get(item.status, "")}</span>'
    )
    html += f"<b>{escape(item.text)}</b>" if item.status == "running" else escape(item.text)
    if item.detail:
        html += f' <span style="{_QUIET}">· {escape(item.detail)}</span>'
    return _block(html)


def _notices(notices: Sequence[str]) -> str:
    return "".join(_block(escape(notice), _QUIET) for notice in notices)


def _attempts(attempts: Sequence[Attempt]) -> str:
    blocks = []
    for attempt in attempts:
        prefix = "" if attempt.status == "refused" else "Rolled back: "
        title = escape(prefix + clipped(attempt.error.partition("\n")[0], 100))
        blocks.append(_block(_folded(title, _code(attempt.code) + _code(attempt.error))))
    return "".join(blocks)


def _folded(title: str, html: str) -> str:
    # Without the attribute, the notebook would take Enter for its own shortcut.
    summary = f'<summary data-lm-suppress-shortcuts style="cursor:pointer;{_QUIET}">'
    return f"<details>{summary}{title}</summary>{html}</details>"


def _code(code: str) -> str:
    return f'<pre style="{_CODE}">{escape(code)}</pre>'
