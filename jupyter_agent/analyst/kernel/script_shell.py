"""An IPython shell for a plain script, which leaves the script as it found it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from ...safety.undo.bindings import Names, users_names

_INLINE = "module://matplotlib_inline.backend_inline"


class ScriptShell(InteractiveShell):
    """Has a namespace of its own, because a shell adds names to it and clears it on exit."""

    @classmethod
    def start(cls) -> "ScriptShell":
        config = Config()
        config.HistoryManager.enabled = False
        return cls.instance(config=config)

    @property
    def scripts_names(self) -> Names:
        return vars(sys.modules["__main__"])

    @contextmanager
    def lent_to_script(self) -> Iterator[None]:
        """Work on the script's variables, and draw figures as outputs instead of windows."""
        import matplotlib.pyplot as plt

        script, hidden = self.scripts_names, self.user_ns_hidden
        _mirror(users_names(script, {}), self.user_ns, hidden)
        backend = plt.get_backend()
        plt.switch_backend(_INLINE)
        try:
            with plt.ion():
                yield
        finally:
            plt.switch_backend(backend)
            _mirror(users_names(self.user_ns, hidden), script, {})

    def init_display_formatter(self) -> None:
        from matplotlib_inline.backend_inline import configure_inline_support

        InteractiveShell.init_display_formatter(self)
        self.events.register("shell_initialized", lambda s: configure_inline_support(s, _INLINE))

    def init_sys_modules(self) -> None:
        """Leave `__main__` to the script."""

    def init_prompts(self) -> None:
        """Libraries take `sys.ps1` as a sign of an interactive session."""

    def init_virtualenv(self) -> None:
        """Leave `sys.path` alone."""

    def enable_gui(self, gui: str | None = None) -> None:
        """`%matplotlib` calls this, and there is no event loop to join."""


def _mirror(source: Names, target: Names, hidden: Names) -> None:
    for name in users_names(target, hidden).keys() - source.keys():
        del target[name]
    target.update(source)
