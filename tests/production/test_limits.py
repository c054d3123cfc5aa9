"""Each limit, at its default, against a server that has little memory to spare."""

import gzip
import io
import json
import re
import resource
import time
import zipfile

import openpyxl
import psutil
import pytest

from tests.support.api import record

MIB = 2**20
SPARE_BYTES = 400 * MIB
ZEROS = gzip.compress(b"0" * 32 * MIB)


def huge_workbook():
    plain, packed = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(plain)
    with (
        zipfile.ZipFile(plain) as source,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, True, 1) as target,
    ):
        for name in source.namelist():
            with target.open(name, "w") as part:
                part.write(source.read(name))
                for _ in range(SPARE_BYTES // MIB if "worksheets" in name else 0):
                    part.write(b" " * MIB)
    return packed.getvalue()


def one(**fields):
    return lambda: json.dumps(record(**fields)).encode()


CASES = {
    "gzip of 8 GiB": (lambda: ZEROS * 256, "MAX_REQUEST_BYTES"),
    "gzip twice over": (lambda: gzip.compress(ZEROS * 256), "MAX_REQUEST_BYTES"),
    "zip": (huge_workbook, "MAX_(REQUEST|UNPACKED)_BYTES"),
    "endless chunks": (lambda: iter([b" " * MIB] * 33), "MAX_REQUEST_BYTES"),
    "records": (lambda: b"[%s{}]" % (b"{}," * 1_500_000), "MAX_REQUEST_RECORDS"),
    "lines": (lambda: b"{}\n" * 1_500_000, "MAX_REQUEST_RECORDS"),
    "rows": (
        lambda: b"task_id,context_tokens,passed\n" + b"t,1,1\n" * 5_000_000,
        "MAX_REQUEST_RECORDS",
    ),
    "nesting": (lambda: b'{"usage":' + b"[" * 1_500_000, "MAX_DEPTH"),
    "text": (one(model="m" * 20 * MIB), "MAX_"),
    "url": (one(url="u" * 2001), "MAX_URL_LENGTH"),
    "tags": (one(tags={str(n): "" for n in range(33)}), "MAX_TAGS"),
    "paths": (lambda: one(files_patched=["p"] * 3_000_000)(), "MAX_"),
    "empty objects": (
        lambda: b'{"usage":{"a":[%s{}]}}' % (b"{}," * 10_000_000),
        "MAX_REQUEST_CONTAINERS",
    ),
    "tokens": (one(context_tokens=10**8 + 1), "MAX_TOKENS"),
    "time": (one(occurred_at=time.time() + 2 * 86_400), "MAX_SECONDS_AHEAD"),
}


@pytest.fixture(scope="module")
def capped(make_server):
    if not hasattr(resource, "prlimit"):
        pytest.skip("Only Linux can cap the memory of a running process")
    with make_server() as server:
        server.start().post("attempts", record())
        cap = psutil.Process(server.process.pid).memory_info().data + SPARE_BYTES
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
        yield server


def assert_refused(server, method, body, limit):
    reply = server.api(method, "attempts", data=body)
    assert reply.status_code in (400, 413), reply.text[:500]
    assert re.search(f"ROTWATCH_{limit}", reply.text), reply.text[:500]
    assert len(server.get("attempts")["results"]) == 1


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_by_name(capped, case):
    make_body, limit = CASES[case]
    assert_refused(capped, "POST", make_body(), limit)


@pytest.mark.parametrize("case", ["gzip of 8 GiB", "records", "nesting", "empty objects"])
def test_verdicts_have_the_same_limits(capped, case):
    make_body, limit = CASES[case]
    assert_refused(capped, "PATCH", make_body(), limit)
