"""Small result files of many formats, each with a given number of items or requests."""

import json
import zipfile
from io import BytesIO

import openpyxl

from tests.support.load import EPOCH_MS, GatlingLog, jmeter_csv
from tests.support.runs import item, jsonl

INSPECT_HEADER = json.dumps({"status": "success", "eval": {"task": "quiz", "model": "m"}})


def zipped(members, method=zipfile.ZIP_DEFLATED):
    content = BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, method)
    return content.getvalue()


def members_of(content):
    with zipfile.ZipFile(BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def xlsx(count):
    book, content = openpyxl.Workbook(), BytesIO()
    for row in [("id", "input", "passed"), *((f"q{n}", f"Why {n}?", n % 2 == 0) for n in range(count))]:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def inspect_archive(count, **fields):
    sample = {"epoch": 1, "input": "Why?", "scores": {"match": {"value": "C"}}, **fields}
    samples = {f"samples/{n}.json": json.dumps({"id": n, **sample}) for n in range(count)}
    return zipped({"header.json": INSPECT_HEADER, **samples})


def promptfoo(count):
    result = {"promptIdx": 0, "success": True, "provider": {"id": "m"}, "response": {"output": "Yes"}}
    return jsonl({**result, "testIdx": n, "vars": {"q": f"Why {n}?"}} for n in range(count))


def jmeter_xml(count, inside=""):
    samples = (
        f'<httpSample t="100" ts="{EPOCH_MS + n}" s="true" lb="home" rc="200">{inside}</httpSample>\n'
        for n in range(count)
    )
    return f'<?xml version="1.0"?>\n<testResults>\n{"".join(samples)}</testResults>\n'.encode()


def k6_json(count, **fields):
    data = {"time": "2026-01-01T00:00:00Z", "value": 5, "tags": {"name": "home", "status": "200"}, **fields}
    return jsonl([{"type": "Point", "metric": "http_req_duration", "data": data}] * count)


def k6_summary(**fields):
    metrics = {"http_reqs": {"count": 5, "rate": 1}, "http_req_duration": {"avg": 3, "med": 3, "p(95)": 4}}
    return json.dumps({"root_group": {"name": "", "checks": {}}, "metrics": metrics, **fields}).encode()


def gatling_binary(count):
    log = GatlingLog()
    for n in range(count):
        log.request("home", n, n + 100)
    return bytes(log.data)


def _lines(header, row, count):
    return "".join([f"{header}\n", *(row.format(n=n, at=EPOCH_MS + n) + "\n" for n in range(count))]).encode()


EVALS = {
    "json lines": lambda count: jsonl(map(item, range(count))),
    "json": lambda count: json.dumps({"name": "run", "items": list(map(item, range(count)))}).encode(),
    "json table": lambda count: jsonl({"question": f"Why {n}?", "score": 0.5} for n in range(count)),
    "csv": lambda count: _lines("id,input,passed,latency_ms", 'q{n},"Why\n{n}?",true,250', count),
    "xlsx": xlsx,
    "inspect": inspect_archive,
    "promptfoo": promptfoo,
}
LOADS = {
    "jmeter csv": lambda count: jmeter_csv(count).encode(),
    "jmeter xml": jmeter_xml,
    "k6 json": k6_json,
    "k6 csv": lambda count: _lines(
        "metric_name,timestamp,metric_value,name,expected_response", "http_req_duration,{at},5,a,true", count
    ),
    "gatling text": lambda count: _lines(
        f"RUN\tshop.Checkout\tcheckout\t{EPOCH_MS}\t \t3.9.5", "REQUEST\t\thome\t{at}\t{at}\tOK\t ", count
    ),
    "gatling binary": gatling_binary,
    "request table": lambda count: _lines("timestamp,name,duration_ms,ok", "{at},/home,12,true", count),
}
