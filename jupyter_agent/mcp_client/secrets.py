"""Telling which of a server's settings are keys, so that they are masked wherever they turn up."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from urllib.parse import unquote

from ..secrets import MASK, MIN_CHARACTERS, find_secrets, remember, secrets_in

_ASSIGNMENT = re.compile(r"([\w-]+)(?:=|: ?)((?:Bearer |Basic )?[^&;\s/][^&;\s]*)")


def note_secrets(
    variables: Mapping[str, str], named: Mapping[str, str], words: Sequence[str]
) -> frozenset[str]:
    """`named` are its environment or headers, and `words` its command line or address."""
    texts = [*words, *named.values()]
    pairs = [*variables.items(), *named.items()]
    # In `--no-auth --read-only`, the second is no value of the first.
    flags = (pair for pair in pairwise(words) if re.fullmatch(r"-[\w-]+", pair[0]))
    pairs += [(flag, value) for flag, value in flags if not value.startswith("--")]
    pairs += [pair for text in texts for pair in _ASSIGNMENT.findall(text)]
    found = {one for name, value in pairs for one in secrets_in({name: value}, are_settings=True)}
    # The user has kept these out of the file, whatever they are called.
    found |= {one for value in variables.values() for one in secrets_in({"key": value})}
    found |= {text[start:end] for text in texts for start, end in find_secrets(text)}
    found = {re.sub(r"(?i)^(bearer|basic|token) +", "", value.strip()) for value in found}
    spellings = found | set(map(unquote, found))
    secrets = frozenset(text for text in spellings if len(text) >= MIN_CHARACTERS)
    remember(secrets)
    return secrets


def without(secrets: Collection[str], text: str) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text
