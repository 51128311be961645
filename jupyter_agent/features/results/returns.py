"""The class that `--returns` names: its schema, reading a value of it, and the code for that."""

import ast
import builtins
import dataclasses
import enum
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from ...base.errors import UsageError
from ...code.writing import NoCodeError, ValueWriter, call_code

MAX_FAULTS = 10

_BLOCK = re.compile(r"(?s)```\w*[ \t]*\n(.*?)```")
_IN_A_TYPE = (ast.Expression, ast.Name, ast.Attribute, ast.Subscript, ast.Tuple, ast.Load)
_KINDS = "a pydantic model, a dataclass, an enum, or a type such as float or list[str]"


class InvalidResultError(Exception):
    def __init__(self, faults: str, without_values: str = "") -> None:
        super().__init__(faults)
        self.without_values = without_values or faults


class _WithoutTitles(GenerateJsonSchema):
    """A field's title only repeats its name, unless the user has given it one."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Returns:
    def __init__(self, written: str, namespace: Mapping[str, Any]) -> None:
        self.written, self._namespace = written, namespace
        self._kind = _look_up(written, namespace)
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(self._kind)
            self.schema = self._adapter.json_schema(schema_generator=_WithoutTitles)
        except (PydanticUserError, TypeError, NameError) as error:
            cause = str(error).splitlines()[0].split(". ")[0]
            raise UsageError(f"--returns can't take {written}: {cause}. Name {_KINDS}.") from None

    def split(self, answer: str) -> tuple[str, str]:
        """The answer's prose, and its JSON, which is "" if there is none."""
        for block in reversed(list(_BLOCK.finditer(answer))):
            if text := self._as_json(block[1]):
                return (answer[: block.start()] + answer[block.end() :]).strip(), text
        last_line = answer.rfind("\n") + 1
        for start in (0, *(found.start() for found in re.finditer(r"[{\[]", answer)), last_line):
            if text := self._as_json(answer[start:]):
                return answer[:start].strip(), text
        if self._kind is str and not last_line:
            return "", json.dumps(answer.strip(), ensure_ascii=False)
        return answer, ""

    def _as_json(self, text: str) -> str:
        """A choice may also be given bare, and by its name."""
        text, word = text.strip(), text.strip(" \n.*`\"'").casefold()
        if isinstance(self._kind, type) and issubclass(self._kind, enum.Enum):
            members = [(str(member.value), member) for member in self._kind]
            for label, member in (*members, *self._kind.__members__.items()):
                if label.casefold() == word:
                    return self._adapter.dump_json(member).decode()
        if self._kind is bool and word in ("true", "false"):
            return word
        with suppress(ValueError, RecursionError):
            return json.dumps(json.loads(text, strict=False), ensure_ascii=False)
        return ""

    def dumped(self, value: object) -> str:
        """A variable's value as JSON, because building a dataclass checks nothing."""
        try:
            dump = self._adapter.dump_json
            return dump(value, by_alias=True, warnings=False, fallback=_plain).decode()
        except (ValueError, TypeError, AttributeError):
            raise InvalidResultError(f"it is a {type(value).__name__}") from None

    def read(self, text: str) -> Any:
        try:
            return self._adapter.validate_json(text)
        except ValidationError as error:
            faults = error.errors()[:MAX_FAULTS]
            told = (f"{'.'.join(map(str, f['loc'])) or 'the value'}: {f['msg']}" for f in faults)
            kinds = ", ".join(dict.fromkeys(fault["type"] for fault in faults))
            raise InvalidResultError("; ".join(told), kinds) from None
        except Exception as error:  # From one of the user's validators.
            kind = type(error).__name__
            raise InvalidResultError(f"{kind}: {error}", kind) from None

    def code(self, name: str, text: str) -> str:
        value, writer = self.read(text), ValueWriter(self._namespace)
        with suppress(NoCodeError, ValidationError):
            # From what the model gave, or the user's validators would be applied twice.
            if isinstance(value, BaseModel) and isinstance(given := json.loads(text), dict):
                if type(value) is self._kind and self._kind(**given) == value:
                    fields = [writer.argument(*field) for field in given.items()]
                    return writer.cell(call_code(f"{name} = {self.written}", fields), name)
            elif dataclasses.is_dataclass(value):
                return writer.cell(writer.record(value, f"{name} = "), name)
            elif isinstance(value, enum.Enum) or value == json.loads(text):
                return writer.cell(f"{name} = {writer.value(value)}", name)
        start = f"{name} = TypeAdapter({self.written}).validate_json"
        return f"from pydantic import TypeAdapter\n\n{call_code(start, [repr(text)])}\n{name}"


def _plain(value: Any) -> Any:
    """Of NumPy's numbers and arrays."""
    return value.tolist()


def _look_up(written: str, namespace: Mapping[str, Any]) -> Any:
    try:
        tree = ast.parse(written, mode="eval")
        if not all(isinstance(node, _IN_A_TYPE) for node in ast.walk(tree)):
            raise TypeError
        kind = eval(compile(tree, "--returns", "eval"), {"__builtins__": builtins}, namespace)
        if not isinstance(kind, type) and not hasattr(kind, "__origin__"):
            raise TypeError
    except (NameError, AttributeError):
        raise UsageError(
            f"--returns names {written}, which is not defined. Run the cell that defines it first."
        ) from None
    except (SyntaxError, TypeError, LookupError, ValueError):
        raise UsageError(f"--returns can't take {written}. Name {_KINDS}.") from None
    return kind
