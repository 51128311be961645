"""Failures that the user can fix."""


class AgentError(Exception):
    """A short message with the cause and the fix. A notebook shows it without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class UsageError(AgentError):
    """The call itself was wrong: a flag, a setting, a path or an empty request."""
