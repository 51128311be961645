"""The cost of a request and a model's context window, from the offline table of `genai-prices`."""

from functools import cache
from typing import Any

from ..agent.events import Usage
from .local_servers import is_cloud_model
from .providers import CUSTOM, Endpoint
from .wire import Counts


def usage_of(counts: Counts, endpoint: Endpoint, model: str, *, estimated: bool) -> Usage:
    cost = counts.cost if counts.cost is not None else _price(counts, endpoint, model)
    return Usage(
        requests=1,
        input_tokens=counts.input,
        cached_tokens=counts.cached,
        output_tokens=counts.output,
        known_cost=cost or 0.0,
        unpriced_requests=int(cost is None),
        estimated_requests=int(estimated),
    )


@cache
def listed_window(price_id: str, model: str) -> int | None:
    listing = _calculate(Counts(0, 0), price_id, model)
    return listing.model.context_window if listing else None


def _price(counts: Counts, endpoint: Endpoint, model: str) -> float | None:
    provider = endpoint.provider
    # An unknown server on loopback may be a proxy, and Ollama can relay to its own cloud.
    if not provider.hosted and provider is not CUSTOM and endpoint.is_loopback:
        return None if is_cloud_model(model) else 0.0
    listing = _calculate(counts, provider.price_id, model)
    return float(listing.total_price) if listing else None


def _calculate(counts: Counts, price_id: str, model: str) -> Any:
    # Without a provider, the table would bill a local model at some host's rates.
    if not price_id:
        return None
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=counts.input,
        output_tokens=counts.output,
        cache_read_tokens=counts.cached,
        cache_write_tokens=counts.cache_written,
    )
    name = model.removeprefix("google/") if price_id == "google" else model  # Vertex's form.
    try:
        return genai_prices.calc_price(usage, name, provider_id=price_id)
    except (LookupError, ValueError):
        return None
