"""The parts of a report, in order."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from ....base.errors import AgentError
from ....base.markdown import split_code
from ....base.metadata import RAISES_TAG, Cell, own_marker
from ....base.secrets import Masker
from ....base.text import counted
from ..document.blocks import (
    Block,
    Document,
    Figure,
    Heading,
    Paragraph,
    Preformatted,
    Spans,
    Table,
    spans_of,
    text_of,
)
from ..document.reading import markdown_blocks
from ..document.tables import for_a_reader
from ..markup import image_finder
from .answers import INCLUDE_TAG, Answer, Selection, has_tag
from .caveats import STALE, caveats_of
from .exhibits import Exhibits, is_users, only_table, table_caption
from .headlines import first_sentence, take_headline
from .method import Provenance, day, method

#: With fewer findings, a summary would only repeat the page below it.
MIN_SUMMARISED = 3
LONG_TABLE = 25

NOTHING_TO_REPORT = (
    "Nothing was exported, because the notebook has no answer that stands, and no chart, table or "
    "text. Run it and save it first, or export it without --report."
)
_NOT_CODE = ("", "text", "txt", "plain", "plaintext", "output", "csv", "json")
# What an earlier export made of a prompt.
_REQUEST = re.compile(r"> \*\*(Request|Remark)")


@dataclass
class _Finding:
    answer: Answer
    name: str
    headline: Spans
    blocks: list[Block]


class Outline:
    def __init__(self, selection: Selection, provenance: Provenance, mask: Masker) -> None:
        self._selection, self._provenance, self._mask = selection, provenance, mask
        self._folder = provenance.origin.folder
        self._exhibits = Exhibits(selection.cells, self._folder)
        self._counts: Counter[str] = Counter()
        #: The user's text that is still to be placed, by its cell's id.
        self._texts = {
            cell["id"]: self._text(cell, cell["source"])
            for cell in selection.cells
            if cell["cell_type"] == "markdown"
            and is_users(cell)
            and not _REQUEST.match(cell["source"])
        }
        #: The ids of the answers that have no sentence to head them.
        self._unclear: list[str] = []
        self._caveat_count = 0

    @property
    def used(self) -> set[str]:
        """The ids of the cells whose text or outputs are in the report."""
        texts = (cell["id"] for cell in self._selection.cells if cell["cell_type"] == "markdown")
        return self._exhibits.used | {cell_id for cell_id in texts if not self._texts.get(cell_id)}

    def document(self, title: str, fallback_title: str) -> Document:
        selection = self._selection
        title = title or self._users_title()
        lead: list[Block] = []
        findings = [self._finding(one, n) for n, one in enumerate(selection.findings, 1)]
        if write_up := selection.write_up:
            blocks = self._text(write_up.cell, write_up.markdown)
            heading = spans_of("Summary")
            if blocks and isinstance(first := blocks[0], Heading):
                # A mark on a number can't go into a title, which is plain text.
                if title or any("warning" in span.styles for span in first.spans):
                    heading = first.spans
                else:
                    title = text_of(first.spans)
                blocks = blocks[1:]
            # The findings have taken theirs, so these are the write-up's own.
            own = self._exhibits.of_answer(write_up, with_tables=False)
            lead = [Heading(1, heading), *_notice(write_up), *_below(1, blocks), *own]
        elif len(findings) >= MIN_SUMMARISED:
            lead = [Heading(1, spans_of("Summary")), *_summary(findings)]
        body = [*lead, *self._findings(findings), *self._users_work()]
        if not body:
            raise AgentError(NOTHING_TO_REPORT)
        body, long_tables = _without_long_tables([*map(self._numbered, body)])
        blocks = [*body, *self._caveats(findings), *self._appendix(), *long_tables]
        return Document(self._mask(title or fallback_title), day(date.today()), blocks)

    def warnings(self, numbers: dict[str, int]) -> list[str]:
        """What the user should fix before sending it. `numbers` are the cells' places."""
        found = []
        for answer in self._selection.answers:
            which = f"The answer in cell {numbers[answer.cell['id']]}"
            if answer.is_stale:
                found.append(f"{which} is stale, and the report says so. Refresh it.")
            if answer.untraced or answer.has_marks:
                found.append(f"{which} has untraced numbers, which the report marks.")
            if answer.cell["id"] in self._unclear:
                found.append(
                    f"{which} may be unclear without its request. "
                    "Put a Markdown heading above that request."
                )
        for cell_id in self._selection.unanswered:
            found.append(f"Cell {numbers[cell_id]} is a request that has not been answered.")
        return found

    def contents(self) -> str:
        """For the user, who should know what the reader won't see."""
        selection = self._selection
        counts = {"finding": len(selection.findings), "chart": self._counts["Figure"]}
        counts |= {"table": self._counts["Table"], "caveat": self._caveat_count}
        parts = ["a write-up"] if selection.write_up else []
        parts += [counted(count, noun) for noun, count in counts.items() if count]
        text = f"The report has {', '.join(parts) or 'only text'}."
        left_out = {
            "superseded answer": len(selection.superseded),
            "chat or code answer": len(selection.asides),
            "Markdown cell": sum(map(bool, self._texts.values())),
        }
        if listed := ", ".join(counted(count, noun) for noun, count in left_out.items() if count):
            text += f" Left out: {listed}."
        if selection.asides or any(self._texts.values()):
            text += f" To include a cell, tag it `{INCLUDE_TAG}`."
        return text

    def _text(self, cell: Cell, markdown: str) -> list[Block]:
        blocks: list[Block] = []
        for block in markdown_blocks(markdown, image_finder(cell, self._folder)):
            if not isinstance(block, Preformatted):
                blocks.append(block)
            elif block.language in _NOT_CODE:  # A small model's answer is what its code printed.
                table = only_table(block.text)
                blocks.append(for_a_reader(table) if table else Preformatted(block.text))
        return blocks

    def _users_title(self) -> str:
        for blocks in list(self._texts.values())[:1]:
            if blocks and isinstance(first := blocks[0], Heading) and first.level == 1:
                del blocks[0]
                return text_of(first.spans)
        return ""

    def _finding(self, answer: Answer, number: int) -> _Finding:
        headline, blocks = take_headline(self._text(answer.cell, answer.markdown))
        has_table = any(isinstance(block, Table) for block in blocks)
        exhibits = self._exhibits.of_answer(answer, with_tables=not has_table)
        headline = headline or self._heading_above(answer)
        if not headline and len(answer.markdown.split()) < 12:
            self._unclear.append(answer.cell["id"])
        blocks = [*_notice(answer), *_below(2, blocks), *exhibits]
        return _Finding(answer, f"Finding {number}", headline, blocks)

    def _heading_above(self, answer: Answer) -> Spans:
        """The last of the user's headings since the answer before."""
        cells = self._selection.cells
        for cell in reversed(cells[: cells.index(answer.cell)]):
            if own_marker(cell).get("role") == "answer":
                break
            blocks = self._texts.get(cell["id"], [])
            for block in reversed(blocks):
                if isinstance(block, Heading):
                    blocks.remove(block)
                    return block.spans
        return []

    def _findings(self, findings: list[_Finding]) -> Iterator[Block]:
        if findings:
            yield Heading(1, spans_of("Findings"))
        for number, finding in enumerate(findings, 1):
            prefix = f"{number}. " if len(findings) > 1 else ""
            spans = spans_of(prefix) + finding.headline if finding.headline else []
            yield Heading(2, spans or spans_of(finding.name))
            yield from finding.blocks

    def _users_work(self) -> list[Block]:
        """Beside answers, only charts and tagged cells. Without any, the notebook is the user's."""
        is_all = not self._selection.answers
        blocks: list[Block] = []
        for cell in self._selection.cells:
            is_tagged = has_tag(cell, INCLUDE_TAG)
            if cell["id"] in self._texts and (is_all or is_tagged):
                blocks += self._texts.pop(cell["id"])
            elif cell["cell_type"] == "code" and is_tagged:
                blocks += self._exhibits.all_of(cell)
            elif cell["cell_type"] == "code" and is_users(cell):
                blocks += (self._exhibits.results_of if is_all else self._exhibits.charts_of)(cell)
        blocks = _without_empty_sections(blocks)
        if not blocks or isinstance(blocks[0], Heading):
            return _below(0, blocks)
        return [
            Heading(1, spans_of("Results" if is_all else "Further results")),
            *_below(1, blocks),
        ]

    def _numbered(self, block: Block) -> Block:
        if not isinstance(block, Figure | Table):
            return block
        kind = type(block).__name__
        self._counts[kind] += 1
        caption = block.caption or (table_caption(block) if isinstance(block, Table) else "")
        label = f"{kind} {self._counts[kind]}"
        return replace(block, caption=f"{label}. {self._mask(caption)}" if caption else label)

    def _caveats(self, findings: list[_Finding]) -> Iterator[Block]:
        selection, provenance = self._selection, self._provenance
        named = [(finding.name, finding.answer) for finding in findings]
        if selection.write_up:
            named.insert(0, ("Summary", selection.write_up))
        # One that holds for several findings is given once.
        about: dict[str, list[str]] = {}
        for name, answer in named:
            for text in dict.fromkeys(caveats_of(answer, selection.superseded_steps)):
                about.setdefault(text, []).append(name)
        if selection.write_up:
            place = selection.cells.index
            last = place(selection.write_up.cell)
            if later := [f.name.lower() for f in findings if place(f.answer.cell) > last]:
                about[f"It does not cover {', '.join(later)}."] = ["Summary"]
        if any(map(_has_failed, selection.cells)):
            about["A part of it failed when it last ran, so some results may be older."] = [
                "Analysis"
            ]
        for name in provenance.changed_files:
            about[f"{name} was modified after the results were saved."] = ["Data"]
        if provenance.verdicts and not provenance.record["verified"]:
            about["Running it again did not give all of the same results."] = ["Analysis"]
        self._caveat_count = len(about)
        yield Heading(1, spans_of("Caveats"))
        for text, names in about.items():
            label = ", ".join([names[0], *map(str.lower, names[1:])])
            yield Paragraph(spans_of(f"{label}: ", "bold") + _with_names(self._mask(text)), "item")
        if not about:
            yield Paragraph(spans_of("None was recorded. The appendix says what was checked."))

    def _appendix(self) -> Iterator[Block]:
        yield Heading(1, spans_of("Appendix: method"))
        for label, text in method(self._selection, self._provenance):
            yield Paragraph(spans_of(f"{label}. ", "bold") + spans_of(self._mask(text)))


def _notice(answer: Answer) -> list[Block]:
    """Beside the text, as a reader may never reach the caveats."""
    if answer.is_stale:
        return [Paragraph(spans_of(STALE), "warning")]
    if answer.entries("findings"):
        return [
            Paragraph(spans_of("A check found a possible problem. See the caveats."), "warning")
        ]
    return []


def _without_long_tables(blocks: list[Block]) -> tuple[list[Block], list[Block]]:
    """The body, and an appendix with the tables that would bury the findings after them."""
    body: list[Block] = []
    tables: list[Block] = []
    for block in blocks:
        if isinstance(block, Table) and len(block.rows) > LONG_TABLE:
            label = block.caption.partition(".")[0]
            place = len(body)  # With the text, as under a chart it could need a slide of its own.
            while isinstance(body[place - 1], Figure | Table):
                place -= 1
            body.insert(place, Paragraph(spans_of(f"{label}, in the appendix, has the details.")))
            tables.append(block)
        else:
            body.append(block)
    return body, [Heading(1, spans_of("Appendix: tables")), *tables] if tables else []


def _has_failed(cell: Cell) -> bool:
    has_error = any(output["output_type"] == "error" for output in cell.get("outputs", ()))
    return has_error and not has_tag(cell, RAISES_TAG)


def _summary(findings: list[_Finding]) -> Iterator[Block]:
    for number, finding in enumerate(findings, 1):
        texts = (
            b.spans for b in finding.blocks if isinstance(b, Paragraph) and b.kind != "warning"
        )
        spans = finding.headline or first_sentence(next(texts, spans_of(finding.name)))[0]
        if finding.answer.is_stale:
            spans = spans + spans_of(" (out of date)", "warning")
        elif finding.answer.entries("findings"):
            spans = spans + spans_of(" (see the caveats)", "warning")
        yield Paragraph(spans, "item", number=number)


def _below(level: int, blocks: list[Block]) -> list[Block]:
    """With their highest heading just below this level."""
    highest = min((block.level for block in blocks if isinstance(block, Heading)), default=0)
    return [
        replace(block, level=block.level - highest + level + 1)
        if isinstance(block, Heading)
        else block
        for block in blocks
    ]


def _without_empty_sections(blocks: list[Block]) -> list[Block]:
    """A heading such as "Imports" has nothing under it once the code is gone."""
    kept: list[Block] = []
    for block in reversed(blocks):
        match block, kept[-1] if kept else Heading(0, []):
            case Heading(level=level), Heading(level=following) if following <= level:
                continue
        kept.append(block)
    return kept[::-1]


def _with_names(text: str) -> Spans:
    spans: Spans = []
    for piece, is_name in split_code(text):
        spans += spans_of(piece.strip("`"), "code") if is_name else spans_of(piece)
    return spans
