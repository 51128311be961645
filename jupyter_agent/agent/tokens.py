"""Guessing tokens from length, on the high side: code and tables are denser than prose."""

import json

from .messages import Message
from .model import Request

BYTES_PER_TOKEN = 3
TOKENS_PER_MESSAGE = 6
TOKENS_PER_IMAGE = 1000


def text_tokens(text: str) -> int:
    return len(text.encode("utf-8", "replace")) // BYTES_PER_TOKEN


def message_tokens(message: Message) -> int:
    calls = sum(text_tokens(c.name + c.arguments) + TOKENS_PER_MESSAGE for c in message.tool_calls)
    images = TOKENS_PER_IMAGE * len(message.images)
    return TOKENS_PER_MESSAGE + text_tokens(message.text) + calls + images


def request_tokens(request: Request) -> int:
    tools = sum(text_tokens(json.dumps(vars(tool))) for tool in request.tools)
    return tools + sum(map(message_tokens, request.messages))


def most_tokens(request: Request) -> int:
    """For a model that spends a token on each digit, as many local ones do."""
    digits = sum(
        message.text.count(digit) for message in request.messages for digit in "0123456789"
    )
    return request_tokens(request) + digits - digits // BYTES_PER_TOKEN
