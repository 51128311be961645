"""Judging a value by its name. `password` is enough; `key` needs a value that looks like one."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache

#: Every name of a secret has one of these in it, in lower case.
HINT = re.compile(r"pass|pw|secret|key|token|cred|auth|pat|sig|sas|cookie|senha|contrase|kennwort")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_PASSWORD = re.compile(r"passw(or)?ds?|passwort|passphrase|passcode|kennwort|senha|contrase[nñ]a")
_SERVICE = r"db|database|sql|pg|postgres|redis|mongo|s?ftp|ssh|smtp|mail|ldap|proxy|admin|root|user"
_SURE_ENDING = re.compile(
    rf"(secrets?|pwd|(^| )(pw|creds?|credentials?)|({_SERVICE}|login|my) ?(pass|pw)"
    r"|(api|access|secret|private|encryption|signing|master|auth) ?keys?"
    r"|(api|access|auth|bearer|refresh|session|oauth|bot|sas|secret) ?token)$"
)
_LIKELY_ENDING = re.compile(
    r"(^| )(keys?|pat|pass|auth|authorization|sig|signature|sas|cookie|key id)$|token$"
)
# Such a key names a row or a file.
_DATA_KEY = re.compile(
    r"(primary|foreign|surrogate|sort|join|merge|group|partition|row|cache|hash|object|public"
    r"|customer|order|product|idempotency) keys?$"
)
_STAGE = re.compile(r"( (prod|production|dev|test|staging|live|old|new|str|value|plain|raw))+$")
_ABOUT_A_SECRET = re.compile(
    r"^(is|has|n|num|min|max|use|show) | (cols?|columns?|file|path|dir|url|len|length|count|name"
    r"|date|time|at|on|age|days|changed?|resets?|policy|strength|score|type|field|prompt|label"
    r"|env|var|required|expiry|expires|attempts|status|pattern|regex|error|category|rank)$"
)
_PLACEHOLDER = re.compile(
    r"(?i)\W*|x{3,}|<.*>|\{+[\w.\[\]'\"() ]*\}+|\$\{?\w+\}?|\$[({].*|%\(?\w*\)?s|%\w+%|.*\*\*\*.*"
    r"|(your|insert|enter|paste|replace)[-_ ][a-z_ -]+|none|null|nan|<?na>?|true|false|yes|no"
    r"|str|string|object|text|category|varchar.*"
    r"|u?(int|float)\d*|string\[\w+\]|datetime64.*|count|size|first|last|nunique"
)
_PATH = re.compile(r"(~|\.{0,2}|[A-Za-z]:)[/\\][\w ./\\-]*|[\w./\\=-]+\.[a-z]{2,7}|https?://.*")


class Certainty(IntEnum):
    NONE = 0
    LIKELY = 1
    SURE = 2


@lru_cache(maxsize=20_000)
def certainty(name: str) -> Certainty:
    if not HINT.search(name.lower()):
        return Certainty.NONE
    words = _STAGE.sub("", " ".join(_WORD.findall(name)).lower())
    if _ABOUT_A_SECRET.search(words) or _DATA_KEY.search(words):
        return Certainty.NONE
    is_setting = name.isupper() and words.endswith(" pass")  # Unlike `first_pass`.
    if is_setting or _PASSWORD.search(words) or _SURE_ENDING.search(words):
        return Certainty.SURE
    return Certainty.LIKELY if _LIKELY_ENDING.search(words) else Certainty.NONE


def is_secret_name(name: str) -> bool:
    """Whether any text under this name is a secret."""
    return certainty(name) is Certainty.SURE


def is_secret(name: str, value: str, *, is_setting: bool = False) -> bool:
    """A setting, such as an environment variable, is not data, so a likely name counts more."""
    how_sure = certainty(name)
    if not how_sure or is_placeholder(value) or value.lower() == name.lower():
        return False
    if name in ("PWD", "OLDPWD") and re.match(r"/|[A-Za-z]:[/\\]", value):  # The shell's folder.
        return False
    if re.fullmatch(r"[A-Z]+(_[A-Z]+)+", value) and certainty(value):  # A variable's name.
        return False
    if _is_count(name, value) or (_is_path(value) and not _is_random(value)):
        return False
    if "cred" in name.lower() and _is_words(value):  # A degree or a licence.
        return False
    if how_sure is Certainty.SURE:
        return True
    if _is_random(value):
        return not _is_path(value) or "." not in value
    is_column = re.fullmatch(r"[A-Za-z]+([_ ][A-Za-z]+)*_?\d{0,4}", value)
    if is_setting:
        return len(value) >= (12 if is_column and name.lower().endswith("key") else 8)
    return name.isupper() and len(value) >= 12 and not is_column and " " not in value


def is_secret_column(name: str, sample: Iterable[object]) -> bool:
    """A column of keys or signatures is usually data, and so are tokens that are words."""
    if not certainty(name):
        return False
    texts = [value for value in sample if isinstance(value, str)]
    if is_secret_name(name):
        has_words = _PASSWORD.search(name.lower())  # Unlike SEASON_PASS, with its tiers.
        return any(is_secret(name, text) and (has_words or not _is_words(text)) for text in texts)
    is_login = name.lower().endswith(("token", "pass"))
    return is_login and 2 * sum(map(_is_random, texts)) > len(texts)


def is_mixed(value: str) -> bool:
    """Whether the value is unlike ordinary data: not a word, number, date or type."""
    is_plain = (
        _is_words(value) or is_placeholder(value) or not re.search(r"[^\W\d_].*[^\W\d_]", value)
    )
    return len(value) >= 6 and not is_plain and bool(re.search(r"[\d!#$%^&*@]", value))


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def _is_words(value: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d_]+([ ./'-][^\W\d_]+)*", value))


def _is_count(name: str, value: str) -> bool:
    """A count, as in "Forgot password: 1532". Only a password may be six digits or more."""
    if re.fullmatch(r"-?\d{6,}", value):
        return not (_PASSWORD.search(name.lower()) or name.isupper())
    return bool(re.fullmatch(r"-?(\d+|\d{1,3}(,\d{3})+)(\.\d+)?", value))


def _is_path(value: str) -> bool:
    return bool(_PATH.fullmatch(value)) and ("/" in value or "\\" in value or value.islower())


def _is_random(value: str) -> bool:
    """Names and ids are words and numbers in a row. In a key, letters and digits alternate."""
    if len(value) < 10 or re.search(r"\s|^0x[0-9a-fA-F]{40}$", value):  # A wallet's address.
        return False
    for part in re.findall(r"[A-Za-z0-9]{8,}", value):
        changes = len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", part))
        humps = len(re.findall(r"[a-z][A-Z]", part))
        if changes >= 3 or 5 * humps >= len(part) or (changes and len(part) >= 16):
            return True
    return bool(re.search(r"[!#$%^&*?@]", value) and re.search(r"\d", value))
