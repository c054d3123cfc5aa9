"""Inspect AI logs, as `.eval` archives or JSON. Each epoch of each sample is an attempt."""

import re
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

from ingest.formats.archives import Allowance, is_zip, open_zip, read_member
from ingest.formats.base import FormatError
from ingest.formats.files import File, parse_json
from ingest.formats.logs.inspect_events import read_sample
from ingest.formats.logs.log import Log, LogFormat, first_time, versioned
from ingest.window.values import first, get, items, moment, number, string

_HEADERS = ("header.json", "_journal/start.json")
_SAMPLE = re.compile(r"samples/(.+_epoch_\d+)(?:\.json|/sample\.json)")
_CHUNK = re.compile(r"samples/(.+_epoch_\d+)/(events|messages|attachments)/(\d{1,12})\.json")
_VERDICTS = dict.fromkeys(("c", "yes", "true", "pass", "correct"), True)
_VERDICTS |= dict.fromkeys(("i", "p", "n", "no", "false", "fail", "incorrect"), False)
_VERDICT_KEYS = ("resolved", "passed", "correct", "success", "accuracy", "score", "reward")


def recognises(file: File) -> bool:
    if is_zip(file):
        with open_zip(file) as archive:
            return any(name in archive.NameToInfo for name in _HEADERS)
    return file.start.startswith("{") and get(file.document, "eval", "task") is not None


def read(file: File) -> Iterator[Log]:
    if not is_zip(file):
        if not (samples := items(get(file.document, "samples"))):
            raise FormatError("This Inspect log holds no samples.")
        yield from (_log(file, get(file.document, "eval"), sample) for sample in samples)
        return
    limits = file.tree.limits
    with open_zip(file) as archive:
        # Where a name repeats, the last member wins.
        members = archive.NameToInfo
        allowance = Allowance(limits, file.path.stat().st_size)
        allowance.take(sum(member.file_size for member in members.values()), len(members))

        def load(member: zipfile.ZipInfo) -> Any:
            return parse_json(read_member(archive, member, limits))

        header = get(load(next(members[name] for name in _HEADERS if name in members)), "eval")
        chunks: dict[str, list[tuple[int, str, zipfile.ZipInfo]]] = {}
        for name, member in members.items():
            if found := _CHUNK.fullmatch(name):
                chunks.setdefault(found[1], []).append((int(found[3]), found[2], member))
        named = [found for found in map(_SAMPLE.fullmatch, members) if found]
        if not named:
            raise FormatError("This Inspect log holds no samples.")
        for found in named:
            try:
                sample = load(members[found[0]])
                if found[1] in chunks and isinstance(sample, dict):
                    sample |= _from_chunks(chunks[found[1]], load)
            except FormatError as error:
                file.faults.append(f"Sample {found[1]} was left out: {error}")
                continue
            yield _log(file, header, sample)


def _from_chunks(
    chunks: list[tuple[int, str, zipfile.ZipInfo]], load: Callable[[zipfile.ZipInfo], Any]
) -> dict[str, object]:
    joined: dict[str, list[object]] = {"events": [], "messages": [], "attachments": []}
    for _, sequence, member in sorted(chunks, key=lambda chunk: chunk[0]):
        joined[sequence] += items(load(member))
    return {
        "events": joined["events"],
        "events_data": {"messages": joined["messages"]},
        "attachments": {str(index): text for index, text in enumerate(joined["attachments"])},
    }


def _log(file: File, header: object, sample: object) -> Log:
    if get(sample, "id") is None:
        raise FormatError("A sample of this Inspect log has no id.")
    model, id, epoch = string(get(header, "model")), get(sample, "id"), get(sample, "epoch") or 1
    thread, delegated = read_sample(sample, model)
    scores = get(sample, "scores")
    score = next(iter(scores.values()), None) if isinstance(scores, dict) else get(sample, "score")
    log = Log(
        thread=thread,
        task_id=f"{string(get(header, 'task'))}/{id}",
        # A retry copies finished samples into a new log, and keeps these.
        identity=(first(header, "task_id", "run_id"), id, epoch, first_time(thread)),
        harness=versioned("Inspect", get(header, "packages", "inspect_ai")),
        model=None if any(call.model for call in thread.calls) else model,
        repo=string(get(sample, "metadata", "repo")),
        # One folder holds the logs of many runs.
        run_folder=file.place.with_name(file.plain_name).with_suffix(""),
        place=f"sample {id}, epoch {epoch}",
        time=moment(get(sample, "completed_at") or get(header, "created")),
        cost_usd=number(get(sample, "model_usage", model, "total_cost")),
        passed=_passed(get(score, "value")),
        exhausted=get(sample, "limit", "type") not in (None, "operator"),
        delegated_tokens=delegated,
        tags={"epoch": str(epoch)},
    )
    if (error := get(sample, "error")) is not None:
        log.ended(string(get(error, "message")) or "The sample broke")
        log.passed = log.passed or None
    return log


def _passed(value: object) -> bool | None:
    """Only full marks pass: a partial answer has failed."""
    if isinstance(value, dict):
        chosen = first(value, *_VERDICT_KEYS)
        verdicts = [_plain(each) for each in (value.values() if chosen is None else [chosen])]
        return all(verdicts) if verdicts and None not in verdicts else None
    return _plain(value)


def _plain(value: object) -> bool | None:
    score = value if isinstance(value, bool) else number(value)
    return _VERDICTS.get(string(value).strip().lower()) if score is None else score >= 1


FORMAT = LogFormat("Inspect", recognises, read)
