"""The most that a model's window holds, where a log does not say."""

from collections.abc import Mapping
from functools import lru_cache


def window_limit(model: str | None, peak: int | None, settings: Mapping[str, int]) -> int | None:
    """The project's setting, else the genai-prices catalogue, unless `peak` proves that wrong."""
    if not model:
        return None
    parts = model.split("/")
    names = ["/".join(parts[start:]) for start in range(len(parts))][-4:]
    for name in (model, *names):
        if name in settings:
            return settings[name]
    listed = next(filter(None, map(_catalogued, names)), None)
    return listed if listed and listed >= (peak or 0) else None


@lru_cache(maxsize=1_000)
def _catalogued(name: str) -> int | None:
    # The catalogue is slow to load, and most commands never need it.
    from genai_prices.data_snapshot import get_snapshot

    catalogue = get_snapshot()
    prefix, _, model = name.rpartition("/")
    try:
        provider, listed = catalogue.find_provider_model(model, None, prefix or None, None)
        if not listed.context_window:
            resold = f"{provider.id}/{model}"
            listed = catalogue.find_provider_model(resold, None, "openrouter", None)[1]
    except LookupError:
        return None
    return listed.context_window
