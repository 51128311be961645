"""The providers, and what differs between them, as data.

To add a provider, add one entry to `_PROVIDERS`. Most need only the first four fields, and a
`default_model`.
"""

import ipaddress
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit


@dataclass(frozen=True)
class ClaudeRoute:
    """How a cloud serves Claude: on the Messages API, apart from its other models."""

    #: Relative to the provider's address.
    path: str = ""
    #: The headers for a key and for a sign-in's token, where they are not sent as bearer tokens.
    key_header: str = ""
    token_header: str = ""
    #: Where this is set, the body has it in place of the model's name, which is in the path.
    version_in_body: str = ""


@dataclass(frozen=True)
class Provider:
    #: As in "--model NAME:model".
    name: str
    #: The address of its OpenAI-compatible API, without "/chat/completions".
    base_url: str = ""
    #: The environment variables for its key, and for an address that overrides `base_url`.
    key_variable: str = ""
    url_variable: str = ""
    #: Used when its key is found and no model is named.
    default_model: str = ""
    #: Beginnings of the model names that need no "provider:" in front.
    model_prefixes: tuple[str, ...] = ()
    #: A hosted provider needs a key, and that key is sent only to its own address.
    hosted: bool = True
    #: A pattern for its host names, if each customer or region has its own.
    hosts: str = ""
    #: The variable from which `clouds` makes its address.
    place_variable: str = ""
    #: Model names with the first beginning get the second put in front.
    publisher: tuple[str, str] | None = None
    #: Added to an address that is given without a path. By default, the path of `base_url`.
    url_path: str = ""
    #: Tried if nothing listens at `base_url`, and no other address is set.
    older_url: str = ""
    api: Literal["chat", "responses", "messages"] = "chat"
    claude: ClaudeRoute = ClaudeRoute()
    #: Its id in genai-prices.
    price_id: str = ""
    #: Fields of a reply that it wants back, and their defaults in another model's replies.
    echoes: tuple[str, ...] = ()
    fills: tuple[tuple[str, str], ...] = ()
    #: Replaces the signature on a tool call that another model made.
    foreign_signature: str = ""
    #: Request fields that it refuses. "required" is that value of `tool_choice`.
    refuses: tuple[str, ...] = ()
    #: JSON Schema keywords that it refuses.
    refuses_in_schemas: tuple[str, ...] = ()
    #: Beginnings of the names of models that cache only up to a marked message.
    marks_cache_for: tuple[str, ...] = ()
    #: Wants nine-character call ids, and no user message right after a tool's.
    strict_history: bool = False
    #: The server software, if its own API reports the size of a model. See `local_servers`.
    server: Literal["", "llamacpp", "ollama", "lmstudio"] = ""
    #: The field of its list of models that holds the context size.
    window_field: str = ""
    #: Answers a request that is too long with an empty reply.
    overflows_silently: bool = False
    #: As the panel shows it, if that is not its name with a capital.
    label: str = ""


_GEMINI_SIGNATURE = "skip_thought_signature_validator"
_GEMINI_REFUSES = ("$schema", "$ref", "additionalProperties", "const")
_AWS_REGION = r"[a-z]{2}(-[a-z]+)+-\d"

# In the order in which a key in the environment is looked for.
_PROVIDERS = [
    Provider(
        "openai",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        label="OpenAI",
        default_model="gpt-6.1-terra",
        api="responses",
        price_id="openai",
        model_prefixes=("gpt-", "o1", "o3", "o4"),
    ),
    Provider(
        "anthropic",
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        default_model="claude-sonnet-5-5",
        model_prefixes=("claude-",),
        api="messages",
        price_id="anthropic",
    ),
    Provider(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "GEMINI_BASE_URL",
        default_model="gemini-3.8-flash",
        model_prefixes=("gemini-",),
        price_id="google",
        foreign_signature=_GEMINI_SIGNATURE,
        refuses_in_schemas=_GEMINI_REFUSES,
    ),
    Provider(
        "deepseek",
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        "DEEPSEEK_BASE_URL",
        label="DeepSeek",
        default_model="deepseek-flash",
        model_prefixes=("deepseek-",),
        price_id="deepseek",
        echoes=("reasoning_content",),
        fills=(("reasoning_content", ""),),
        refuses=("required",),
    ),
    Provider(
        "qwen",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY",
        "DASHSCOPE_BASE_URL",
        default_model="qwen-plus",
        model_prefixes=("qwen-",),
        echoes=("reasoning_content",),
    ),
    Provider(
        "kimi",
        "https://api.moonshot.ai/v1",
        "MOONSHOT_API_KEY",
        "MOONSHOT_BASE_URL",
        default_model="kimi-k3",
        model_prefixes=("kimi-",),
        price_id="moonshotai",
        echoes=("reasoning_content",),
        fills=(("reasoning_content", " "),),
        refuses=("required",),
    ),
    Provider(
        "mistral",
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        "MISTRAL_BASE_URL",
        default_model="mistral-medium-latest",
        model_prefixes=("mistral-", "ministral-", "codestral-", "devstral-", "magistral-"),
        price_id="mistral",
        refuses=("stream_options",),
        strict_history=True,
    ),
    Provider(
        "groq",
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        "GROQ_BASE_URL",
        default_model="openai/gpt-oss-120b",
        price_id="groq",
    ),
    Provider(
        "openrouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "OPENROUTER_BASE_URL",
        label="OpenRouter",
        default_model="anthropic/claude-sonnet-5.5",
        price_id="openrouter",
        echoes=("reasoning_details",),
        marks_cache_for=("anthropic/", "~anthropic/"),
    ),
    Provider(
        "azure",
        "",
        "AZURE_OPENAI_API_KEY",
        "AZURE_OPENAI_ENDPOINT",
        label="Azure OpenAI",
        hosts=(
            r".+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)"
            r"|.+\.api\.cognitive\.microsoft\.com"
        ),
        url_path="/openai/v1",
        api="responses",
        claude=ClaudeRoute("../../anthropic/v1/messages", key_header="x-api-key"),
        price_id="azure",
    ),
    Provider(
        "bedrock",
        "",
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_BEDROCK_BASE_URL",
        label="Amazon Bedrock",
        hosts=rf"bedrock-(runtime\.{_AWS_REGION}\.amazonaws\.com|mantle\.{_AWS_REGION}\.api\.aws)",
        place_variable="AWS_REGION",
        url_path="/openai/v1",
        claude=ClaudeRoute("../../anthropic/v1/messages", "x-api-key", "x-api-key"),
        price_id="aws",
    ),
    Provider(
        "vertex",
        "",
        "VERTEX_ACCESS_TOKEN",
        "VERTEX_BASE_URL",
        label="Google Vertex AI",
        hosts=r"([a-z0-9-]+-)?aiplatform(\.(us|eu)\.rep)?\.googleapis\.com",
        place_variable="GOOGLE_CLOUD_PROJECT",
        publisher=("gemini-", "google/"),
        claude=ClaudeRoute(
            "../../publishers/anthropic/models/{model}:streamRawPredict",
            version_in_body="vertex-2023-10-16",
        ),
        price_id="google",
        foreign_signature=_GEMINI_SIGNATURE,
        refuses_in_schemas=_GEMINI_REFUSES,
    ),
    Provider(
        "ollama",
        "http://localhost:11434/v1",
        "",
        "OLLAMA_BASE_URL",
        hosted=False,
        server="ollama",
        echoes=("reasoning",),
    ),
    Provider(
        "vllm",
        "http://localhost:8000/v1",
        "VLLM_API_KEY",
        "VLLM_BASE_URL",
        label="vLLM",
        hosted=False,
        window_field="max_model_len",
    ),
    Provider(
        "llamacpp",
        "http://localhost:9931/v1",
        "LLAMA_API_KEY",
        "LLAMA_BASE_URL",
        label="llama.cpp",
        hosted=False,
        server="llamacpp",
        older_url="http://localhost:8080/v1",
    ),
    Provider(
        "lmstudio",
        "http://localhost:1234/v1",
        "LM_API_TOKEN",
        "LM_BASE_URL",
        label="LM Studio",
        hosted=False,
        server="lmstudio",
        overflows_silently=True,
    ),
]
PROVIDERS = {provider.name: provider for provider in _PROVIDERS}
CUSTOM = Provider(
    "",
    label="Another OpenAI-compatible server",
    hosted=False,
    echoes=("reasoning_content", "reasoning_details"),
)
EMBEDDED = Provider("embedded", label="Embedded (runs on this machine)", hosted=False)


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    url: str
    #: The provider's older address, if the user named none.
    fallback_url: str = field(default="", kw_only=True)
    #: The header for the key, where that is not sent as a bearer token.
    key_header: str = field(default="", kw_only=True)
    #: Headers that the API in use requires.
    api_headers: tuple[tuple[str, str], ...] = field(default=(), kw_only=True)
    #: Gets a token that takes the place of a key.
    sign_in: Callable[[], str] | None = field(default=None, kw_only=True, compare=False)
    key: str = field(default="", repr=False)
    #: The variable or setting that the key came from, for messages.
    key_source: str = "JUPYTER_AGENT_API_KEY"
    #: A gateway's own headers, from the setting `headers`.
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def host(self) -> str:
        """The host and port, without any password."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def is_loopback(self) -> bool:
        name = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(name).is_loopback
        except ValueError:
            return name == "localhost"

    def authorization(self, key: str) -> dict[str, str]:
        return {self.key_header: key} if self.key_header else {"Authorization": f"Bearer {key}"}

    def request_headers(self) -> dict[str, str]:
        """Those that can't be set once for all requests, since a token expires."""
        token = self.authorization(self.sign_in()) if self.sign_in else {}
        return dict(self.api_headers) | token
