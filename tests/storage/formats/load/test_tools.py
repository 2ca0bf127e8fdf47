"""Each tool's load results, and what can be wrong with them."""

import gzip
import json
import random
import struct
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from storage.errors import TooLargeError, UnusableError
from storage.formats.load.files import is_run, recognises
from storage.formats.load.names import (
    MAX_LENGTH,
    MAX_MESSAGES,
    MAX_NAMES,
    OTHER_NAMES,
    bare_name,
    fold_ids,
    without_queries,
)
from storage.model.load import CheckCount, ErrorGroup, Threshold, Traffic
from storage.model.packing import unpack
from tests.support.load import (
    EPOCH_MS,
    JMETER_HEADER,
    GatlingLog,
    codes,
    gatling_sample,
    jmeter_csv,
    jmeter_row,
    mutated,
    read_one,
    read_path,
    totals,
    written,
)

T = EPOCH_MS
GATLING_TEXT = {
    "2.1": f"shop.Sim\tsim\tRUN\t{T}\t \t2.0\ns\t1\tUSER\tSTART\t{T}\t0\n"
    f"s\t1\tREQUEST\tA,B\tOK\t{T}\t{T + 1}\t{T + 2}\t{T + 100}\tOK\t \n"
    f"s\t1\tREQUEST\t\tpay\t{T + 700}\t{T + 701}\t{T + 702}\t{T + 1000}\tKO\tboom\n"
    f"s\t1\tUSER\tEND\t{T}\t{T + 1000}\n",
    "2.3": f"RUN\tshop.Sim\t\tsim\t{T}\t \t2.0\nUSER\ts\t1\tSTART\t{T}\t{T}\n"
    f"REQUEST\ts\t1\tA,B\tOK\t{T}\t{T + 100}\tOK\t \n"
    f"REQUEST\ts\t1\t\tpay\t{T + 700}\t{T + 1000}\tKO\tboom\tmore\n"
    f"USER\ts\t1\tEND\t{T}\t{T + 1000}\n",
    "3.3": f"ASSERTION\tAAEC\nRUN\tshop.Sim\tsim\t{T}\t \t3.3.1\nUSER\ts\t1\tSTART\t{T}\t{T}\n"
    f"REQUEST\t1\tA,B\tOK\t{T}\t{T + 100}\tOK\t \nREQUEST\t1\t\tpay\t{T + 700}\t{T + 1000}\tKO\tboom\n"
    f"USER\ts\t1\tEND\t{T}\t{T + 1000}\n",
    "3.9": f"RUN\tshop.Sim\tsim\t{T}\t \t3.9.5\nUSER\ts\tSTART\t{T}\n"
    f"REQUEST\tA,B\tOK\t{T}\t{T + 100}\tOK\t \n"
    f"GROUP\tA,B\t{T}\t{T + 100}\t100\tOK\nREQUEST\t\tpay\t{T + 700}\t{T + 1000}\tKO\tboom\n"
    f"USER\ts\tEND\t{T + 1000}\n",
}
LOCUST_HEADER = (
    "Type,Name,Request Count,Failure Count,Average Response Time,Max Response Time,Requests/s,50%,95%\n"
)
SECRET_URL = "https://amy:hunter2@shop.test/cart?token=hunter2&q=red shoes&key=hunter2"


def point(metric, second, value, **tags):
    data = {"time": f"2026-03-01T10:00:{second:02}.123456789+01:00", "value": value, "tags": tags}
    return json.dumps({"type": "Point", "metric": metric, "data": data}) + "\n"


def k6_request(second, value=100, name="home", ok=True, **tags):
    status = "200" if ok else "500"
    return point(
        "http_req_duration",
        second,
        value,
        name=name,
        status=status,
        expected_response=str(ok).lower(),
        **tags,
    )


def k6_metric(name, *thresholds):
    return (
        json.dumps({"type": "Metric", "data": {"name": name, "thresholds": thresholds}, "metric": name})
        + "\n"
    )


def xml(*samples):
    return f'<?xml version="1.0"?>\n<testResults version="1.2">\n{"".join(samples)}</testResults>\n'


def sample(at_ms, label="home", elapsed=100, ok=True, inside="", response="OK"):
    return (
        f'<httpSample t="{elapsed}" ts="{T + at_ms}" s="{str(ok).lower()}" lb="{label}" rc="200" '
        f'rm="{response}" na="3">{inside}</httpSample>\n'
    )


def refusal(folder, content):
    with pytest.raises(UnusableError) as caught:
        read_path(written(folder, content))
    return caught.value.message


@pytest.mark.parametrize("version", GATLING_TEXT)
def test_every_layout_of_gatlings_text_log(tmp_path, version):
    for text in (GATLING_TEXT[version], GATLING_TEXT[version].replace("\n", "\r\n").rstrip()):
        found = read_one(tmp_path, text)
        got = totals(found)
        assert (got.requests, got.errors, got.mean_ms, got.duration_s, got.users) == (2, 1, 200, 1, 1)
        assert found.traffic.names == ("A / B / OK", "pay")
        assert found.traffic.errors == (ErrorGroup("boom", 1, 0.7, {"pay": 1}),)
        assert found.labels == {"dataset": "shop.Sim"}


def test_gatling_text_that_cannot_be_one_run(tmp_path):
    log = GATLING_TEXT["3.9"]
    assert "Line 3 " in refusal(tmp_path, log.replace(f"{T + 100}\tOK\t \n", "soon\tOK\t \n"))
    assert "one run after another" in refusal(tmp_path, log + log.replace("17000000", "17000001"))
    unanswered = read_one(tmp_path, log + f"REQUEST\t\tws\t{T}\t-9223372036854775808\tOK\t \n")
    assert (totals(unanswered).requests, codes(unanswered)) == (2, ["unanswered"])


def test_gatlings_binary_log(tmp_path):
    found = read_one(tmp_path, bytes(gatling_sample().data))
    got = totals(found)
    assert (got.requests, got.errors, got.p50_ms, got.max_ms, got.duration_s) == (4, 1, 200, 300, 4)
    assert found.traffic.names == ("/products/{id}", "Shop / Cart / Añadir", "Поиск")
    assert found.traffic.errors == (
        ErrorGroup("No attribute named 'id'", 1, 2.5, {}),
        ErrorGroup("status 503", 1, 2, {"Поиск": 1}),
    )
    users = found.traffic.users
    assert dict(zip(users.at_s.tolist(), users.value.tolist(), strict=True)) == {0: 2, 1: 2, 2: 1, 4: 0, 5: 0}
    assert (found.labels, found.traffic.started_at) == ({"dataset": "shop.Checkout"}, T / 1000 + 0.01)


def test_a_binary_log_of_many_chunks_and_a_newer_gatling(tmp_path):
    log = GatlingLog("4.0.0")
    for n in range(20_000):
        log.request(f"page {n % 7}", n, n + 10, f"error {n}" if n % 100 == 0 else None)
    found = read_one(tmp_path, bytes(log.data))
    assert (totals(found).requests, totals(found).errors, codes(found)) == (20_000, 200, ["newer_format"])


def test_a_binary_log_cut_anywhere_keeps_its_whole_requests(tmp_path):
    log = gatling_sample()
    for size in range(log.ends[0], len(log.data)):
        found = read_one(tmp_path, bytes(log.data[:size]))
        assert len(found.traffic.samples.ok) == sum(end <= size for end in log.ends)
        if size + 1 in log.ends:
            assert (found.labels["status"], codes(found)) == ("stopped", ["cut_off"])


@pytest.mark.parametrize("length", [2**31 - 1, -5, 2**20])
def test_a_corrupt_length_allocates_nothing(tmp_path, length):
    log = GatlingLog()
    log.data += b"\1" + struct.pack(">iii", 0, 1, length) + b"home"
    tracemalloc.start()
    try:
        message = refusal(tmp_path, bytes(log.data))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert ("no requests" if length == 2**20 else "impossible length") in message
    assert peak < 2**20


@pytest.mark.slow
def test_a_damaged_binary_log_is_read_or_cleanly_refused(tmp_path):
    seeded, data, outcomes = random.Random(1), gatling_sample().data, []
    for _ in range(1500):
        try:
            outcomes.append(totals(read_one(tmp_path, mutated(data, seeded))).requests > 0)
        except UnusableError:
            outcomes.append(None)
    assert set(outcomes) == {True, None}


@pytest.mark.parametrize(
    ("content", "kept"),
    [
        (GATLING_TEXT["3.9"].split("\tKO")[0][:-4], 1),
        (GATLING_TEXT["3.9"].split("oom")[0], 1),
        (GATLING_TEXT["3.3"][:-15], 2),
        (jmeter_csv(5)[:-20], 4),
        (jmeter_csv(5) + f'{T},1,"two\nlines', 5),
        (jmeter_csv(5) + "\0" * 100, 5),
        (xml(sample(0), sample(1), sample(2))[:-40], 2),
        (xml(sample(0), sample(1)).replace("</testResults>", ""), 2),
        ((k6_request(1) + k6_request(2))[:-30], 1),
        ("time,name,duration,ok\n0,a,10,true\n1,a,10,fal", 1),
        (gzip.compress(jmeter_csv(5).encode())[:-8], 5),
    ],
)
def test_a_cut_off_file_keeps_its_whole_records_and_is_flagged(tmp_path, content, kept):
    found = read_one(tmp_path, content)
    assert (totals(found).requests, found.labels["status"], codes(found)) == (kept, "stopped", ["cut_off"])


def test_appended_jmeter_runs_are_split(tmp_path):
    later = jmeter_csv(30, from_ms=600_000).replace("home", "cart")
    for text in (jmeter_csv(20) + later.removeprefix(JMETER_HEADER), jmeter_csv(20) + later):
        first, second = read_path(written(tmp_path, text + "17000")).runs
        assert [(one.variant, one.traffic.names, one.traffic.duration_s) for one in (first, second)] == [
            ("run1", ("home",), 19.119),
            ("run2", ("cart",), 29.129),
        ]
        assert (codes(first), codes(second)) == (["appended"], ["appended", "cut_off"])


def test_pauses_that_do_not_part_runs(tmp_path):
    paced = read_one(tmp_path, jmeter_csv(10, step_ms=120_000))
    assert (totals(paced).requests, codes(paced)) == (10, ["long_pause"])
    assert codes(read_one(tmp_path, jmeter_csv(20) + jmeter_csv(20, from_ms=50_000))) == ["long_pause"]
    assert codes(read_one(tmp_path, JMETER_HEADER + jmeter_row(0, 120_000) + jmeter_row(121_000))) == []


def test_jmeter_rows_that_are_not_requests(tmp_path):
    def transaction(samples):
        return jmeter_row(
            0, 900, "Buy", response=f'"Number of samples in transaction : {samples}, failing : 0"'
        )

    monitor = f"{T},12500,db CPU,,12.5,,true,,0\n"
    assert totals(read_one(tmp_path, jmeter_csv(3) + transaction(3) + monitor)).max_ms == 102
    alone = read_one(tmp_path, JMETER_HEADER + transaction(3) + transaction(0))
    assert (totals(alone).requests, codes(alone)) == (1, ["transactions"])
    assert read_one(tmp_path, JMETER_HEADER + jmeter_row(0, label="Get CPU")).traffic.names == ("Get CPU",)
    assert "PerfMon" in refusal(tmp_path, JMETER_HEADER + monitor * 2)


def test_jmeter_failures_and_users(tmp_path):
    rows = [
        jmeter_row(0, threads=2),
        jmeter_row(2000, ok=False, threads=9),
        "0,0,home,,Bad script,Users 1-1,false,,4\n",
        f"{T + 3000},5,cart,200,OK,Users 1-1,false,Total is wrong,4\n",
    ]
    found = read_one(tmp_path, JMETER_HEADER + "".join(rows))
    assert [(group.message, group.began_s) for group in found.traffic.errors] == [
        ("500 Server Error", 2),
        ("Bad script", 2),
        ("Total is wrong", 3),
    ]
    assert (totals(found).users, totals(found).error_rate) == (9, 0.75)


def test_jmeter_xml_counts_requests_and_not_their_parts(tmp_path):
    failure = "<assertionResult><failureMessage>No &lt;h1&gt;&#x1b;</failureMessage></assertionResult>"
    steps = sample(0, "login", inside=sample(1, "logo.png")) + sample(200, "pay", ok=False, inside=failure)
    buy = sample(0, "Buy", 300, inside=steps, response="Number of samples in transaction : 2")
    found = read_one(tmp_path, xml(buy, sample(400)))
    assert (found.traffic.names, totals(found).users) == (("home", "login", "pay"), 3)
    assert found.traffic.errors == (ErrorGroup("No <h1>", 1, 0.2, {"pay": 1}),)


def test_xml_entities_are_not_expanded(tmp_path):
    private = written(tmp_path, "hunter2", "private.txt")
    for entity in ('"ha"', f'SYSTEM "{private.as_uri()}"'):
        doctype = f"<!DOCTYPE testResults [<!ENTITY e {entity}>]>\n<testResults"
        assert "DOCTYPE" in refusal(tmp_path, xml(sample(0, inside="&e;")).replace("<testResults", doctype))
    assert "undefined entity" in refusal(tmp_path, xml(sample(0, "&e;")))


def test_k6_points_have_their_thresholds_worked_out(tmp_path):
    lines = [
        k6_metric("http_req_duration", "p(50)<250", "p(50)<=250", "avg < 300"),
        k6_metric("http_req_failed", "rate<0.1"),
        k6_metric("checks", "rate>0.4"),
        k6_metric("own_trend", "max<1"),
        *(k6_request(second, second * 100, ok=second != 3) for second in (1, 2, 3, 4)),
        point("checks", 1, 1, check="has title"),
        point("checks", 2, 0, check="has title"),
        point("dropped_iterations", 2, 7),
        point("vus", 2, 12),
    ]
    found = read_one(tmp_path, "".join(lines))
    assert found.traffic.thresholds == (
        Threshold("checks", "rate>0.4", False),
        Threshold("http_req_duration", "avg < 300", False),
        Threshold("http_req_duration", "p(50)<250", True),
        Threshold("http_req_duration", "p(50)<=250", False),
        Threshold("http_req_failed", "rate<0.1", True),
        Threshold("own_trend", "max<1", None),
    )
    assert (found.traffic.checks, found.traffic.dropped_iterations) == ((CheckCount("has title", 1, 1),), 7)
    assert (totals(found).users, totals(found).duration_s) == (12, 3.1)


def test_k6_addresses_keep_their_method_and_old_points_go_by_status(tmp_path):
    lines = [
        point("http_req_duration", 1, 5, url="http://shop.test/cart/7", method=method, status=status)
        for method, status in (("GET", "302"), ("PUT", "404"), ("PUT", "0"))
    ]
    each = totals(read_one(tmp_path, "".join(lines))).by_request
    assert {name: one.errors for name, one in each.items()} == {
        "http://shop.test/cart/{id}": 0,
        "PUT http://shop.test/cart/{id}": 2,
    }
    assert "systemTags" in refusal(tmp_path, point("http_req_duration", 1, 5))
    assert "Line 2 " in refusal(tmp_path, k6_request(1) + "{oops\n" + k6_request(2))


def test_k6s_newer_summary(tmp_path):
    metrics = [
        {"name": "http_reqs", "type": "counter", "values": {"count": 50}},
        {"name": "http_req_failed", "type": "rate", "values": {"matches": 5, "total": 50, "rate": 0.1}},
        {"name": "http_req_duration", "type": "trend", "values": {"avg": 20, "med": 18, "p(95)": 40}},
    ]
    summary = {"version": "1.0.0", "metadata": {"k6Version": "1.5.0"}, "config": {"duration": 10}}
    got = totals(read_one(tmp_path, json.dumps({**summary, "results": {"metrics": metrics}})))
    assert (got.requests, got.errors, got.p95_ms, got.p99_ms, got.throughput_rps) == (50, 5, 40, None, 5)
    assert not got.exact


def test_locust_rows_that_differ_in_an_id_are_joined_without_percentiles(tmp_path):
    rows = "GET,/p/1,10,1,100,200,1,90,150\nGET,/p/2,30,0,200,400,3,190,350\nGET,/fees/6,10,0,5,9,1,5,8\n"
    each = totals(read_one(tmp_path, f"{LOCUST_HEADER}{rows},Aggregated,50,1,141,400,5,150,300\n")).by_request
    joined = each["GET /p/{id}"]
    assert (joined.requests, joined.errors, joined.mean_ms, joined.max_ms, joined.p95_ms) == (
        40,
        1,
        175,
        400,
        None,
    )
    assert each["GET /fees/6"].p95_ms == 8
    assert "Aggregated" in refusal(tmp_path, LOCUST_HEADER + rows)


@pytest.mark.parametrize(
    "content",
    [
        JMETER_HEADER,
        xml(),
        GATLING_TEXT["3.9"].split("REQUEST")[0],
        bytes(GatlingLog().data),
        k6_metric("vus") + point("vus", 1, 1),
        '{"root_group": {}, "metrics": {"iterations": {"count": 1}}}',
        LOCUST_HEADER + ",Aggregated,0,0,0,0,0,N/A,N/A\n",
        "time,name,duration,ok\n",
    ],
)
def test_a_run_with_no_requests_says_so(tmp_path, content):
    assert "holds no requests" in refusal(tmp_path, content)


def _with_secrets():
    message = f'Get "{SECRET_URL}": timeout'
    log = GatlingLog()
    log.request(SECRET_URL, 0, 5, message, groups=(SECRET_URL,))
    metrics = {
        "http_reqs": {"count": 1, "rate": 1},
        f"http_req_duration{{name:{SECRET_URL}}}": {"max": 5, "thresholds": {"max<9": False}},
    }
    group = {"checks": [{"name": message, "passes": 1, "fails": 0}]}
    return [
        bytes(log.data),
        GATLING_TEXT["3.9"].replace("pay", SECRET_URL).replace("boom", message),
        JMETER_HEADER + jmeter_row(0, label=SECRET_URL, ok=False, response=message),
        xml(sample(0, SECRET_URL.replace("&", "&amp;"))),
        k6_request(1, name=SECRET_URL, ok=False, error=message) + point("checks", 1, 1, check=message),
        json.dumps({"setup_data": {"token": "hunter2"}, "root_group": group, "metrics": metrics}),
        f"{LOCUST_HEADER}GET,{SECRET_URL},1,0,5,5,1,5,5\n,Aggregated,1,0,5,5,1,5,5\n",
        f"time,name,duration,ok,error\n0,{SECRET_URL},5,false,{message}\n",
    ]


@pytest.mark.parametrize("content", _with_secrets())
def test_query_strings_and_setup_data_are_never_stored(tmp_path, content):
    found = read_one(tmp_path, content)
    stored = f"{unpack(1, found.traffic.to_bytes())} {found.labels} {found.warnings}"
    assert "shop.test/cart" in stored
    assert "hunter2" not in stored
    assert "shoes" not in stored


@pytest.mark.parametrize(
    ("raw", "name"),
    [
        ("GET /products/17/reviews/3?page=2", "GET /products/{id}/reviews/{id}"),
        (
            "https://10.0.0.7:8080/v2/u/123e4567-e89b-12d3-a456-426614174000",
            "https://10.0.0.7:8080/v2/u/{id}",
        ),
        ("orders/507f1f77bcf86cd799439011.json", "orders/{id}.json"),
        ("/products/17-0", "/products/{id}-0"),
        ("/login?next=/a b Redirect 1", "/login Redirect 1"),
        ("/cart;jsessionid=AB12?x=1", "/cart"),
        ("/back#access_token=abc", "/back"),
        ("/share?abcdef", "/share"),
        ("/cart-153", "/cart-153"),
        ("Step 1/2 over HTTP/2", "Step 1/2 over HTTP/2"),
        ("Logged in? Page 2", "Logged in? Page 2"),
    ],
)
def test_names_lose_their_queries_and_ids(raw, name):
    assert fold_ids(bare_name(raw)) == name


def test_a_message_keeps_what_stands_around_a_query():
    message = "Error('429 for url: /a?k=1') after \"http://h/b?x=2\": gave up. Why?"
    assert without_queries(message) == "Error('429 for url: /a') after \"http://h/b\": gave up. Why?"


def test_names_and_messages_are_bounded_and_nothing_is_lost(tmp_path):
    count = MAX_NAMES + 500
    labels = [f"{'x' * 400}{n}{'x' * 400}" if n < 2 else f"page {n}" for n in range(count)]
    rows = (jmeter_row(n, label=label, ok=False, response=f"order {n}") for n, label in enumerate(labels))
    found = read_one(tmp_path, JMETER_HEADER + "".join(rows))
    got, traffic = totals(found), found.traffic
    assert (got.requests, got.by_request[OTHER_NAMES].requests, len(traffic.names)) == (
        count,
        500,
        MAX_NAMES + 1,
    )
    assert (sum(group.count for group in traffic.errors), len(traffic.errors)) == (count, MAX_MESSAGES)
    assert max(map(len, traffic.names)) == MAX_LENGTH
    assert codes(found) == ["too_many_names", "long_names", "too_many_names"]


@given(
    st.lists(
        st.tuples(st.integers(0, 5000), st.integers(0, 9999), st.sampled_from("abc"), st.booleans()),
        min_size=1,
    )
)
def test_totals_are_those_of_the_rows(tmp_path, rows):
    text = JMETER_HEADER + "".join(jmeter_row(at, took, name, ok=ok) for at, took, name, ok in rows)
    got = totals(read_one(tmp_path, text))
    assert got.duration_s == (max(at + took for at, took, *_ in rows) - min(rows)[0]) / 1000
    for name, figures in [(None, got), *got.by_request.items()]:
        own = [row for row in rows if name in (None, row[2])]
        times = sorted(row[1] for row in own)
        assert (figures.requests, figures.errors) == (len(own), sum(not row[3] for row in own))
        for percent, value in ((50, figures.p50_ms), (90, figures.p90_ms), (99, figures.p99_ms)):
            assert value == next(t for rank, t in enumerate(times, 1) if rank * 100 >= percent * len(times))


def test_traffic_comes_back_from_storage_as_it_was(tmp_path):
    traffic = read_one(tmp_path, bytes(gatling_sample().data)).traffic
    again = Traffic.from_bytes(traffic.to_bytes())
    assert repr(again) == repr(traffic)
    assert again.samples.at_s.tolist() == pytest.approx([0, 2, 3, 3.8])


def test_the_limit_and_the_digest_are_of_the_unpacked_content(tmp_path):
    text = jmeter_csv(500).encode()
    plain, packed = written(tmp_path, text), written(tmp_path, gzip.compress(text), "packed.csv.gz")
    assert read_path(plain).digest == read_path(packed).digest
    with pytest.raises(TooLargeError):
        read_path(packed, len(text) - 1)
    damaged = bytearray(gzip.compress(text))
    damaged[-6] ^= 1
    assert "damaged" in refusal(tmp_path, bytes(damaged))


@pytest.mark.parametrize(
    "content",
    [
        "",
        "id,input,output,passed,duration\n1,a,b,true,2\n",
        "time,name,duration,ok,score\n1,a,2,true,0.5\n",
        "timestamp,elapsed,label,success,text\n1,2,spam,true,hi\n",
        "timestamp,input,cpu\n1,hi,4\n",
        f'input,output\nWrite a JTL,"Here:\n{JMETER_HEADER}"\n',
        json.dumps({"id": "1", "input": "x", "output": {"metrics": {"http_reqs": {"count": 1}}}}),
        json.dumps({"results": [{"output": '{"root_group": {}}'}]}),
        '<testsuites><testsuite name="a"/></testsuites>',
        b"PK\x03\x04\0\0\0\xff\n\0,\0,\xfe",
        b"\x1f\x8b damaged",
    ],
)
def test_other_files_are_not_taken_for_load_tests(tmp_path, content):
    assert not recognises(written(tmp_path, content))


def test_a_part_of_a_report_says_which_file_to_send(tmp_path):
    report = json.dumps({"Total": {"transaction": "Total", "sampleCount": 3}}, indent=1)
    assert ".jtl" in refusal(tmp_path, report)
    assert "simulation.log" in refusal(tmp_path, '{"name": "All", "numberOfRequests": {"total": 3}}')
    assert (recognises(tmp_path / "results.csv"), is_run(tmp_path / "results.csv")) == (True, False)
