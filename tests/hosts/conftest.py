"""Starting JupyterLab takes longer than most of its tests, so they share what they can."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from support.kernel import PATIENCE, users_environment
from support.lab import LabServer, SharedTab, first_cell

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    with closing(LabServer(tmp_path_factory.mktemp("lab"), users_environment())) as server:
        yield server


@pytest.fixture(scope="module")
def _shared_tab(browser, lab):
    with closing(SharedTab(browser, lab)) as tab:
        yield tab


@pytest.fixture
def open_notebook(_shared_tab, lab, model, request):
    """Opens a notebook with these cells, after one that loads the magics.

    The tab and the kernel are those of the module's last test, if that left them usable.
    """
    failures = request.session.testsfailed
    pages = []

    def open_one(*sources, server=lab, new_tab=False, **options):
        name = server.write(first_cell(model), *sources, **options)
        pages.append(_shared_tab.open(server, name, new_tab=new_tab))
        return pages[-1]

    open_one.context = _shared_tab.context
    yield open_one
    _shared_tab.context.unroute_all()
    for page in pages:
        page.photograph(request.node.name)
        assert not [error for error in page.errors if "jupyter-data-agent" in error]
        if request.session.testsfailed == failures:
            _shared_tab.last_page = page
