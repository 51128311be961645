"""Finding and masking secrets, in requests, errors, saved outputs and exports.

`names` judges a value by its name, and `text` finds secrets by their shape and their context.
`masker` collects the secrets in variables, and hides them all. Scanners such as detect-secrets
don't fit: they read the lines of source files, and we have outputs and live objects.

Only the standard library is imported, because verifying copies this package into a fresh kernel.
"""

from .masker import (
    MASK,
    MIN_CHARACTERS,
    Masker,
    masked,
    remember,
    remember_headers,
    remembered,
    secrets_in,
)
from .names import is_secret, is_secret_column, is_secret_name
from .text import find_secrets

__all__ = [
    "MASK",
    "MIN_CHARACTERS",
    "Masker",
    "find_secrets",
    "is_secret",
    "is_secret_column",
    "is_secret_name",
    "masked",
    "remember",
    "remember_headers",
    "remembered",
    "secrets_in",
]
