"""The size and composition of the window at one call of a thread."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from ingest.window.sorting import Sorter
from ingest.window.thread import Call, Message

# How far a reported size may exceed the estimate from text and still be put down to that text.
# Dense output reaches two characters a token; a prompt is prose, with tool definitions beside it.
_GROWTH_STRETCH = 2.5
_PROMPT_STRETCH = 1.35
_FRAME_TOKENS = 40


class Measure(NamedTuple):
    """A window. `composition` adds up to `tokens`, and is empty where the text is unknown."""

    tokens: int | None
    estimated: bool
    composition: dict[str, int]
    files_patched: list[str]
    files_viewed: list[str]
    peak_tokens: int | None = None
    total_tokens: int | None = None


class Gauge:
    """Sizes a thread's messages once, by the growth between calls where that is reported."""

    def __init__(self, sorter: Sorter) -> None:
        self._sorter = sorter
        self._thread = sorter.thread
        self._scales: dict[Message, float] = {}
        # For each call with a reported window: the tokens in it that no text accounts for.
        self._unexplained: dict[Call, float] = {}
        self._size_messages()
        # What was never measured is taken to be as dense as what was.
        sized = [(self._estimate(message), scale) for message, scale in self._scales.items()]
        estimate = sum(size for size, _ in sized)
        self._usual_scale = sum(size * scale for size, scale in sized) / estimate if estimate else 1

    def _estimate(self, message: Message) -> int:
        return sum(size for _, size in self._sorter.parts(message))

    def _size_messages(self) -> None:
        thread = self._thread
        drops = {message.dropped_at for message in thread.messages} - {None}
        previous: Call | None = None
        prompt = unexplained = 0.0
        for call in thread.calls:
            if call.window is None:
                continue
            start = previous.position if previous else 0
            if previous is None or not drops.isdisjoint(range(start + 1, call.position + 1)):
                unexplained = prompt
                if previous is None:
                    stretch = 1 if thread.hides_prompt else _PROMPT_STRETCH
                    shown = thread.visible(call.position)
                    unexplained = prompt = self._share_out(call.window, shown, stretch, 0)
            elif (growth := call.window - (previous.window or 0)) > 0:
                added = thread.messages[start : call.position]
                unexplained += self._share_out(growth, added, _GROWTH_STRETCH, _FRAME_TOKENS)
            self._unexplained[call] = unexplained
            previous = call

    def _share_out(self, tokens: int, messages: list[Message], stretch: float, frame: int) -> float:
        """Scale `messages` to fill `tokens` as far as is plausible, and return the rest."""
        estimate = sum(map(self._estimate, messages))
        if not estimate:
            return tokens
        given = min(tokens, estimate * stretch + frame * len(messages))
        self._scales.update(dict.fromkeys(messages, given / estimate))
        return tokens - given

    @cached_property
    def windows(self) -> dict[Call, int]:
        """Each call's window: as reported, else the last reported one plus the text since."""
        thread = self._thread
        dropped: Counter[int] = Counter()
        for message in thread.messages:
            if message.dropped_at is not None:
                dropped[message.dropped_at] += self._estimate(message)
        windows = {}
        size = position = 0
        for call in thread.calls:
            for index in range(position, call.position):
                size += self._estimate(thread.messages[index]) - dropped[index + 1]
            position = call.position
            size = windows[call] = call.window or max(size, 0)
        return windows

    def measure(self, call: Call | None = None) -> Measure:
        """The window of `call`: by default, of the last edit, or else of the last call."""
        sorter, calls = self._sorter, self._thread.calls
        if not calls:
            return Measure(None, False, {}, sorter.files_patched, [])
        reported = [each for each in calls if each.window]
        call = call or sorter.last_edit or (reported or calls)[-1]
        shown = self._thread.visible(call.position)
        sizes: dict[str, float] = {}
        usual = min(self._usual_scale, _PROMPT_STRETCH) if call.window else 1
        for message in shown:
            scale = self._scales.get(message, usual)
            for kind, size in sorter.parts(message):
                sizes[kind] = sizes.get(kind, 0) + size * scale
        tokens = self.windows[call]
        return Measure(
            tokens=tokens or None,
            estimated=bool(tokens) and call.window is None,
            composition=_fitted(sizes, self._unexplained.get(call, 0), tokens),
            files_patched=sorter.files_patched,
            files_viewed=sorter.files_viewed(shown),
            peak_tokens=max(tokens, *(self.windows[each] for each in reported or calls)) or None,
            total_tokens=max(self.total(), tokens) or None,
        )

    def total(self, until: Call | None = None) -> int:
        """The final windows of the stretches between compactions, added up."""
        calls = self._thread.calls
        end = calls.index(until) + 1 if until else len(calls)
        total = start = 0
        for stop in [*(count for count in self._thread.compactions if count < end), end]:
            stretch = calls[start:stop]
            reported = [call for call in stretch if call.window or call is until]
            total += self.windows[(reported or stretch)[-1]] if stretch else 0
            start = stop
        return total


def _fitted(sizes: Mapping[str, float], unexplained: float, tokens: int) -> dict[str, int]:
    """Whole numbers that add up to `tokens`: scaled down if need be, or filled with `other`."""
    known = sum(sizes.values())
    if not known or not tokens:
        return {}
    scale = min(1, tokens / (known + unexplained))
    exact = {kind: size * scale for kind, size in sizes.items()}
    exact["other"] = max(0, tokens - known * scale)
    whole = {kind: int(size) for kind, size in exact.items()}
    by_remainder = sorted(exact, key=lambda kind: whole[kind] - exact[kind])
    for kind in by_remainder[: tokens - sum(whole.values())]:
        whole[kind] += 1
    return {kind: size for kind, size in whole.items() if size}
