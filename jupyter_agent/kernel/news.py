"""The cells that the model doesn't know from the conversation itself."""

from collections.abc import Container, Iterable, Sequence

from ..notebook.metadata import Cell, is_edited, is_prompt, own_marker
from ..tools.load_data import as_news
from .flags import is_load


def news_in_notebook(above: Sequence[Cell], known_runs: Iterable[str]) -> list[Cell]:
    """The user's cells, `%agent load`'s, and the agent's if she changed them or their prompt."""
    news: list[Cell] = []
    turns, loads = set(known_runs), set()
    for cell in above:
        marker = own_marker(cell)
        untouched = marker and not is_edited(cell)
        if marker and is_load(cell["source"]):
            loads.add(marker["run"])
        elif untouched and marker["run"] in loads:
            news += as_news(cell["id"], cell["source"])
        elif untouched and marker.get("role") == "prompt":
            turns.add(marker["run"])
        elif not (untouched and marker["run"] in turns) and not _is_about_us(cell["source"]):
            news.append(cell)
    return news


def news_in_history(
    inputs: Sequence[str], steps: Container[int], loads: Container[int | None]
) -> list[Cell]:
    """Where the notebook can't be read, what the user has run is the next best thing.

    `steps` are the execution counts of all our cells, and `loads` those of `%agent load`'s.
    """
    cells: list[Cell] = []
    for count, source in enumerate(inputs):
        if count in loads:
            cells += as_news(f"In[{count}]", source)
        elif count not in steps and not _is_about_us(source):
            cells.append({"id": f"In[{count}]", "cell_type": "code", "source": source})
    return cells


def _is_about_us(source: str) -> bool:
    return is_prompt(source) or source.strip() == "%load_ext jupyter_agent"
