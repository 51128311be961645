"""Exporting a notebook as it is saved. The panel fetches and answers the approvals meanwhile."""

import os
from pathlib import Path, PurePosixPath
from queue import Empty, SimpleQueue

from jupyter_core.utils import ensure_async
from jupyter_server.auth.decorator import authorized
from tornado import web

from ...base.errors import AgentError, UsageError
from ...base.files import may_replace
from .handler import Handler, Json, RefusedError, in_thread, inside_root, root_of

_NOT_OURS = "no export of ours, or has been changed since"
_OPTIONS: dict[str, type] = {
    "output": str,
    "report": bool,
    "prune": bool,
    "verify": bool,
    "overwrite": bool,
    "id": str,
}


class Questions:
    """One export's questions. They are asked on its thread, and answered on the server's."""

    def __init__(self) -> None:
        #: The question that waits for an answer, with its number.
        self.open: tuple[int, str] | None = None
        self._count = 0
        self._answers = SimpleQueue[tuple[int | None, bool]]()

    def confirm(self, text: str) -> bool:
        from ...agent.questions import PATIENCE_SECONDS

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


class ExportHandler(Handler):
    auth_resource = "contents"
    _has_hung_up = False

    def initialize(self, writing: set[Path], questions: dict[str, Questions]) -> None:
        self._writing, self._all_questions = writing, questions
        self._questions = Questions()

    def on_connection_close(self) -> None:
        super().on_connection_close()
        self._has_hung_up = True
        self._questions.close()

    @web.authenticated
    @authorized(action="read")
    @authorized(action="write")
    async def post(self) -> None:
        request = self.body({"path": str, "format": str}, _OPTIONS)
        if request.get("verify") and not await ensure_async(
            self.authorizer.is_authorized(self, self.current_user, "execute", "kernels")
        ):
            raise RefusedError(403, "Verifying runs code, which you may not. Export without it.")
        source = inside_root(self.contents_manager, request["path"])
        if not source.is_file():
            raise RefusedError(404, f"There is no file {request['path']}. Save the notebook first.")
        name = _output_name(request)
        output = self._output(name, source, request.get("overwrite", False))
        self._writing.add(output)
        if "id" in request:
            self._all_questions[request["id"]] = self._questions
        try:
            report = await in_thread(lambda: self._export(source, output, request))
        except AgentError as error:
            error.args = (self._from_root(str(error)),)
            raise
        finally:
            self._writing.remove(output)
            self._all_questions.pop(request.get("id", ""), None)
        del report["output"]
        self.finish(report | {"path": name, "text": self._from_root(report["text"])})

    def _output(self, name: str, source: Path, overwrite: bool) -> Path:
        output = inside_root(self.contents_manager, name)
        if output.suffix.lower() != PurePosixPath(name).suffix.lower() or output.is_dir():
            raise UsageError(f"{name} is a folder, or leads to another kind of file. Name another.")
        if output.suffix.lower() == ".md":  # Its pictures go into this folder.
            pictures = output.with_name(f"{output.stem}_files")
            root = root_of(self.contents_manager)
            inside_root(self.contents_manager, str(pictures.relative_to(root)))
        if not output.parent.is_dir():
            raise RefusedError(404, f"There is no folder for {name}. Make it, or name another.")
        if output.exists() and output.samefile(source):
            raise UsageError(f"{name} is the input, which an export never changes. Name another.")
        if output in self._writing:
            raise RefusedError(409, f"{name} is being written. Wait for that export to end.")
        if output.exists() and not overwrite:
            what = "an earlier export" if may_replace(output, "export") else _NOT_OURS
            raise RefusedError(
                409, f"{name} exists, and is {what}. Name another file, or replace it."
            )
        return output

    def _export(self, source: Path, output: Path, request: Json) -> Json:
        from ...features.export.exporting import export_notebook

        def progress(text: str) -> None:
            if self._has_hung_up:  # The only way to end a cell that never does.
                raise AgentError("The export was given up, because its client left.")

        def confirm(text: str) -> bool:
            allowed = self._questions.confirm(text)
            progress("")  # If the client left meanwhile, nothing is written.
            return allowed

        return export_notebook(
            source,
            output,
            folder=source.parent,
            report=request.get("report", False),
            prune=request.get("prune", False),
            verify=request.get("verify", False),
            force=request.get("overwrite", False),
            confirm=confirm if "id" in request else None,
            progress=progress,
        ).to_json()

    def _from_root(self, text: str) -> str:
        root = root_of(self.contents_manager)
        return text if root == root.parent else text.replace(f"{root}{os.sep}", "")


def _output_name(request: Json) -> str:
    from ...features.export.arguments import SUFFIXES

    suffix, path = f".{request['format']}", PurePosixPath(request["path"])
    if suffix not in SUFFIXES:
        raise UsageError(f"The format must be one of {', '.join(s[1:] for s in SUFFIXES)}.")
    stem = f"{path.stem}-export" if path.suffix.lower() == suffix else path.stem
    if request.get("report"):  # So that it doesn't replace an export of the whole notebook.
        stem = f"{path.stem}-report"
    name: str = request.get("output") or str(path.with_name(stem + suffix))
    if PurePosixPath(name).suffix.lower() != suffix:
        raise UsageError(f"The output's name must end in {suffix}, as that is the format.")
    return name
