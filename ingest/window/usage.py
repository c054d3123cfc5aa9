"""A provider's usage object to a window: every input token of one call, cached or not."""

from collections.abc import Iterable
from typing import NamedTuple

from ingest.window.values import count, first, get, items

_WRAPPERS = ("usage", "usageMetadata", "usage_metadata")
_ANTHROPIC_CACHE = ("cache_read_input_tokens", "cache_creation_input_tokens")
_INSPECT_CACHE = ("input_tokens_cache_read", "input_tokens_cache_write")
_CACHE_WRITE = ("cache_creation_input_tokens", "cache_write_tokens", "cache_creation_tokens")
# Their presence marks a shape whose `input_tokens` holds the cache already.
_INCLUSIVE_DETAILS = ("input_tokens_details", "input_token_details", "cached_input_tokens")


class PromptCount(NamedTuple):
    """A prompt count that should include the cache, and the cache counts beside it."""

    prompt: int
    read: int = 0
    write: int = 0


def window_tokens(usage: object) -> int | None:
    """The window of the call that `usage` describes; None when it is unknown or malformed.

    Takes a dict or an SDK object from OpenAI (chat, Responses), Anthropic, Gemini, Bedrock or
    LiteLLM, or the whole response around it. Providers report zero when they did not count.
    """
    counted = prompt_count(usage)
    return thread_windows([counted])[0]


def thread_windows(counts: Iterable[PromptCount | None]) -> list[int | None]:
    """The windows of one thread's calls.

    Some writers leave cache reads or writes out of the prompt count. One call whose cache
    exceeds its prompt proves that for the whole thread.
    """
    counts = list(counts)
    known = [each for each in counts if each]
    add_reads = any(each.prompt < each.read for each in known)
    add_writes = any(each.prompt < each.read + each.write for each in known)
    return [
        (each.prompt + each.read * add_reads + each.write * add_writes or None) if each else None
        for each in counts
    ]


def prompt_count(usage: object) -> PromptCount | None:
    if (inner := first(usage, *_WRAPPERS)) is not None:
        usage = inner
    # LiteLLM repeats Anthropic's cache fields beside a count that includes them, so this is first.
    if (prompt := first(usage, "prompt_tokens", "promptTokens")) is not None:
        return _with_cache(usage, count(prompt))
    if (prompt := first(usage, "promptTokenCount", "prompt_token_count")) is not None:
        return _added(prompt)
    if (prompt := get(usage, "inputTokens")) is not None:
        return _added(
            prompt,
            first(usage, "cacheReadInputTokens", "cacheReadInputTokenCount"),
            first(usage, "cacheWriteInputTokens", "cacheWriteInputTokenCount"),
        )
    # Anthropic's top level adds up the iterations of a server-side loop.
    for iteration in reversed(items(get(usage, "iterations"))):
        if get(iteration, "type") == "message":
            usage = iteration
            break
    prompt = get(usage, "input_tokens")
    if first(usage, *_INSPECT_CACHE) is not None:
        return _from_inspect(usage)
    if first(usage, *_INCLUSIVE_DETAILS) is not None or first(usage, *_ANTHROPIC_CACHE) is None:
        return _with_cache(usage, count(prompt))
    return _added(prompt, *(get(usage, name) for name in _ANTHROPIC_CACHE))


def _from_inspect(usage: object) -> PromptCount:
    """Only the total shows whether this version of Inspect counts the cache as input."""
    names = ("input_tokens", *_INSPECT_CACHE, "output_tokens", "reasoning_tokens", "total_tokens")
    prompt, read, write, output, reasoning, total = (count(get(usage, n)) or 0 for n in names)
    # Reasoning tokens can make up a difference too, where they lie outside `output_tokens`.
    beyond = total - prompt - output
    separate = prompt < read + write or (beyond >= read + write and beyond != reasoning)
    return PromptCount(prompt + read + write if separate else prompt)


def _with_cache(usage: object, prompt: int | None) -> PromptCount | None:
    if prompt is None:
        return None
    details = first(usage, "prompt_tokens_details", "input_tokens_details")
    read = count(first(usage, "cache_read_input_tokens", "cache_read_tokens", "cached_tokens"))
    write = count(first(usage, *_CACHE_WRITE))
    return PromptCount(
        prompt,
        read or count(get(details, "cached_tokens")) or 0,
        write or count(get(details, "cache_creation_tokens")) or 0,
    )


def _added(prompt: object, *cache: object) -> PromptCount | None:
    parts = [count(prompt), *(count(part) for part in cache if part is not None)]
    if None in parts:
        return None
    return PromptCount(sum(part or 0 for part in parts))
