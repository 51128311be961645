import pytest
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager
from nbformat.v4 import new_code_cell, new_notebook

from jupyter_agent.notebook.runner import NotebookRunner
from jupyter_agent.notebook.sockets import prefer_unix_sockets

from support.kernel import text_of


def test_the_runners_kernel_needs_no_port(tmp_path):
    cell = new_code_cell("print(get_ipython().kernel.parent.transport)")
    notebook = new_notebook(cells=[cell])
    runner = NotebookRunner(notebook, tmp_path, answer=print, progress=print, save=print)
    runner.run(own_kernel=True, flags={})
    assert text_of(notebook.cells[0].outputs) == "ipc\n"


@pytest.mark.parametrize(
    "argv",
    [["R", "-e", "IRkernel::main()"], ["docker", "run", "python", "-m", "ipykernel_launcher"]],
)
def test_other_kernels_keep_their_ports(argv):
    class Manager(KernelManager):
        kernel_spec = KernelSpec(argv=argv)

    prefer_unix_sockets(manager := Manager())
    assert manager.transport == "tcp"
