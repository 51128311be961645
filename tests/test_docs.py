"""The manual's examples run, and its tables keep up with the code."""

import re
import subprocess
import sys
from pathlib import Path

import jupyter_agent
from jupyter_agent.base.settings import Settings
from jupyter_agent.models.providers import PROVIDERS

from support.replies import Reply, call, code

DOCS = Path(__file__).parents[1] / "docs"


def page(name):
    return (DOCS / name).read_text("utf-8")


def test_the_python_examples_run(model):
    model.script(code("sum(prices) / 3"), "Six.", Reply(calls=[call("stock", product="tea")]))
    model.script(lambda request: model.results()[-1], "Forty-two.")
    program = "\n".join(re.findall(r"(?s)```python\n(.*?)```", page("python.md")))
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "Six. answered None\n12\nForty-two.", done.stderr


def test_every_setting_provider_and_public_name_is_documented():
    for name in Settings.class_trait_names(config=True):
        assert f"| `{name}` |" in page("settings.md")
    for provider in PROVIDERS.values():
        (row,) = re.findall(rf"(?m)^\| `{provider.name}:`.*", page("models.md"))
        assert provider.key_variable in row
        assert provider.url_variable in row
        assert provider.default_model in row
    for name in jupyter_agent.__all__:
        assert re.search(rf"\b{name}\b", page("python.md"))


def prose(path):
    return re.sub(r"(?ms)^(`{3,}).*?^\1$", "", path.read_text("utf-8"))


def links(path):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(path))
    return [((path.parent / file).resolve() if file else path, anchor) for file, anchor in found]


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", prose(path))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_index_has_every_page():
    pages = set(DOCS.resolve().glob("*.md"))
    root = DOCS.resolve().parent
    for path in [*pages, *root.glob("*.md"), *root.glob("benchmarks/**/README.md")]:
        for target, anchor in links(path):
            assert target.exists(), f"{path.name} links to {target}"
            assert not anchor or anchor in anchors(target), f"{path.name} links to #{anchor}"
    index = DOCS.resolve() / "README.md"
    assert pages - {target for target, _ in links(index)} == {index}
