"""The approvals that verifying needs, which the panel fetches and answers while it exports."""

from queue import Empty, SimpleQueue

from jupyter_server.auth.decorator import authorized
from tornado import web

from .handler import Handler, RefusedError


class Questions:
    """Those of one export. It asks on its own thread, and is answered on the server's."""

    def __init__(self) -> None:
        #: The question that waits for an answer, with its number.
        self.open: tuple[int, str] | None = None
        self._count = 0
        self._answers = SimpleQueue[tuple[int | None, bool]]()

    def confirm(self, text: str) -> bool:
        from ..agent.questions import PATIENCE_SECONDS

        self._count += 1
        self.open = self._count, text
        try:
            while True:
                number, allowed = self._answers.get(timeout=PATIENCE_SECONDS)
                if number is None:
                    self.close()  # For the questions that follow.
                if number in (None, self._count):
                    return allowed
        except Empty:
            return False
        finally:
            self.open = None

    def answer(self, number: int, *, allowed: bool) -> None:
        self.open = None
        self._answers.put((number, allowed))

    def close(self) -> None:
        """Refuse the open question and all later ones, because the client has left."""
        self._answers.put((None, False))


class ExportQuestionHandler(Handler):
    auth_resource = "kernels"

    def initialize(self, questions: dict[str, Questions]) -> None:
        self._questions = questions

    @web.authenticated
    @authorized(action="execute")
    def get(self, export_id: str) -> None:
        # An unknown id is no error: this request may overtake the export's own.
        questions = self._questions.get(export_id)
        asked = questions.open if questions else None
        self.finish({"question": asked[0], "text": asked[1]} if asked else {})

    @web.authenticated
    @authorized(action="execute")
    def post(self, export_id: str) -> None:
        answer = self.body({"question": int, "allow": bool})
        questions = self._questions.get(export_id)
        asked = questions.open if questions else None
        if not questions or not asked or asked[0] != answer["question"]:
            raise RefusedError(409, "That question is no longer open. Export again.")
        questions.answer(asked[0], allowed=answer["allow"])
        self.finish({})
