"""Telling which of a server's settings are keys, so that they are masked wherever they turn up."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from urllib.parse import unquote

from .. import stored
from ..data.masking import MASK, MIN_SURE_KEY_CHARACTERS, is_secret_name

_KEY_NAME = re.compile(r"(?i)(\b|_)(key|pat|pass|auth|authorization|cookie|sig)$")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{20,}")
_ASSIGNMENT = re.compile(r"([\w-]+)(?:=|: ?)((?:Bearer |Basic )?[^&;\s/][^&;\s]*)")
_URL_PASSWORD = re.compile(r"://[^\s/:]*:([^\s/]+)@")


def note_secrets(
    variables: Mapping[str, str], named: Mapping[str, str], words: Sequence[str]
) -> frozenset[str]:
    """`named` are its environment or headers, and `words` its command line or address."""
    texts = [*words, *named.values()]
    pairs = [*variables.items(), *named.items()]
    pairs += [pair for pair in pairwise(words) if re.fullmatch(r"-[\w-]+", pair[0])]
    pairs += [pair for text in texts for pair in _ASSIGNMENT.findall(text)]
    found = {value for name, value in pairs if _is_key(name.replace("-", "_"), value)}
    found |= {value for value in variables.values() if _RANDOM.fullmatch(value)}
    found |= {password for text in texts for password in _URL_PASSWORD.findall(text)}
    found = {re.sub(r"(?i)^(bearer|basic|token) +", "", value.strip()) for value in found}
    spellings = found | set(map(unquote, found))
    secrets = frozenset(text for text in spellings if len(text) >= MIN_SURE_KEY_CHARACTERS)
    stored.seen_keys |= secrets
    return secrets


def without(secrets: Collection[str], text: str) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def _is_key(name: str, value: str) -> bool:
    # In `--no-auth --read-only`, the second is no value of the first.
    return bool(is_secret_name(name) or _KEY_NAME.search(name)) and not value.startswith("--")
