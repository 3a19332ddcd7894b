"""CSV files as people save them."""

import re
import subprocess
import sys

import numpy as np
import pytest

from controllers.control.knob_spec import ChoiceKnob
from controllers.shapes import Invalid
from simulator.replay import csv_recording
from simulator.replay.traffic import read_traffic
from simulator.tables import layout
from tests.support import ROOT, invoke, outside_data

TIMES = ["2026-01-12 23:55:00", "2026-01-13 00:00:00", "2026-01-13 00:05:00"]
COUNTS = ["500.5", "1001", "2002"]


def table(times=TIMES, counts=COUNTS, separator=",", header=("time", "requests")):
    return "\n".join(map(separator.join, [header, *zip(times, counts, strict=True)])) + "\n"


def read_recording(path, *names, **options):
    with path.open("rb") as file:
        return csv_recording.read_recording(file, *names, **options)


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "file.csv").write_bytes(text.encode(encoding))
        return path

    return save


SAME = {
    "windows": (table().replace("\n", "\r\n"), "utf-8-sig"),
    "unicode text": (table(separator="\t"), "utf-16"),
    "title, and empty rows": (
        "Requêtes, janvier 2026\n\n" + table().replace("\n", "\n,\n"),
        "cp1252",
    ),
    "grafana": ("sep=,\n" + table(header=('"Time"', '"sum(rate(x{a=""b"", c=""d""}[5m]))"')),),
    "no name for the times": ("Report, 2026\n" + table(header=("", "n"), separator="|"),),
    "a title, and no header": ("Requests\n" + table().partition("\n")[2],),
    "the time of day first": (table(["23:55 12/01/2026", "0:00 13/01/2026", "0:05 13/01/2026"]),),
    "an hour like the day": (table([f"11:{m:02} 11/03/2026" for m in (0, 5, 10)]),),
    "spaces before quotes": (table(header=("time", '"requests, all"'), separator=", "),),
    "no header": (table().partition("\n")[2],),
    "decimal commas": (table(counts=["500,5", "1.001", "2.002,0"], separator=";"),),
    "thousands": (table(counts=["500.5", '"1,001"', "2 002"]),),
    "columns swapped": (table(COUNTS, TIMES, header=("Requests", "TIME")),),
    "newest first": (table(TIMES[::-1], COUNTS[::-1]),),
    "repeated rows": (table() + table(),),
    "remarks": (table(counts=["500.5,deploy", *COUNTS[1:]], header=("time", "requests", "note")),),
    "date apart": (table([t.replace(" ", ",") for t in TIMES], header=("Date", "Time", "n")),),
    "day first": (table(["12/01/2026 23:55", "13/01/2026 00:00", "13/01/2026 00:05"]),),
    "month first": (table(["1/12/26 11:55 PM", "1/13/26 12:00 AM", "1/13/26 12:05 AM"]),),
    "no year": (table(["12/01 23:55", "13/01 00:00", "13/01 00:05"]),),
    "spaces after the dots": (table(["31. 1. 2026 23:55", "1. 2. 2026 0:00", "1. 2. 2026 0:05"]),),
    "a T after the year": (table(["31/01/2026T23:55", "01/02/2026T00:00", "01/02/2026T00:05"]),),
    "month by name": (table(["12 Jan 2026 23:55", "13 Jan 2026 00:00", "13 Jan 2026 00:05"]),),
    "zones": (table(["2026-01-12T23:55:00Z", "2026-01-13T01:00:00+01:00", "2026-01-13T00:05Z"]),),
    "another language": (
        table(
            [t.replace(" ", ";") for t in TIMES], separator=";", header=("Datum", "Uhrzeit", "n")
        ),
    ),
    "a series named by a number": (table(header=("Time", "200")),),
    "apache's log": (
        table(
            [
                "12/Jan/2026:23:55:00 +0000",
                "13/Jan/2026:00:00:00 +0000",
                "13/Jan/2026:00:05:00 +0000",
            ]
        ),
    ),
    "microseconds": (table([str(1768262100_000_000 + 300_000_000 * n) for n in range(3)]),),
    "milliseconds": (table([str(1768262100_000 + 300_000 * n) for n in range(3)]),),
    "nanoseconds": (table([str((1768262100 + 300 * n) * 10**9) for n in range(3)]),),
    "a zone in letters": (table([f"{t} CET" for t in TIMES]),),
    "dates in digits": (table(["202601122355", "202601130000", "202601130005"]),),
    "two spellings": (table(["2026-02-12 23:55", "13/02/2026 00:00", "13.02.2026 0:05"]),),
    "two spellings, and a small day": (table(["31/01/2026 23:55", "2026-02-01", "1.2.26 0:05"]),),
    "commas in the title and the cells": (
        "Report, 2026\n" + table(TIMES, ["500,5", "1001,0", "2002,0"], ";"),
    ),
    "no-break spaces": (table(counts=["500,5", "1\xa0001", "2\xa0002"], separator=";"), "cp1252"),
    "old line ends": (table().replace("\n", "\r"),),
    "start and end": (
        table([f"{t},{t[:-2]}59" for t in TIMES], header=("start", "end", "requests")),
    ),
    "when it was exported": (
        table([f"2026-02-01 08:00,{t}" for t in TIMES], header=("exported", "period", "n")),
    ),
    "other times beside time": (
        table(
            [f"{t},{u}" for t, u in zip(TIMES[::-1], TIMES, strict=True)],
            header=("due", "time", "n"),
        ),
    ),
    "spreadsheet days": (table([f"{46034 + (287 + n) / 288:.8f}" for n in range(3)]),),
}


@pytest.mark.parametrize("variant", SAME)
def test_every_spelling_gives_the_same_traffic(saved, variant):
    traffic = read_traffic(saved(*SAME[variant]))
    assert traffic.seconds.tolist() == [0, 300, 600]
    assert traffic.rates / traffic.rates[0] == pytest.approx([1, 2, 4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table(counts=["many", "1", "2"]), "line 2, requests: 'many' is not a number"),
        (table(counts=["1", "1.2 kg", "2"]), "line 3, .*without units"),
        (table(counts=["1", "2", "-3"]), "line 4, .*negative"),
        (table(counts=["1", "2,5", "3"]), "line 3: has more than 2 cells"),
        (table(counts=["1", "1.234", "3"], separator=";"), "line 3, .*point or a decimal comma"),
        (
            table(["01/02/2026", "01/03/2026", "01/04/2026"]),
            "line 3, time: .*day first or the month",
        ),
        (table(["13/01/2026", "01/14/2026", "15/01/2026"]), "line 3, .*not have the day first"),
        (table(["01/02 09:00", "02/02 09:00", "03/02 09:00"]), "line 3, .*or the month first"),
        (table(["31/12 23:55", "01/01 00:00", "01/01 00:05"]), "line 3, .*needs its full date"),
        (table(counts=["1.5", "2,5", "3.5"], separator=";"), "line 3, .*not have a decimal point"),
        (table(["23:55", "00:00", "00:05"]), "line 3, .*needs its full date"),
        ("Title\n\n" + table() + "Total,3503\n", "line 7, time: 'Total' is not a time"),
        (table(counts=["1,2"] * 3, header=("time", "a", "b")), "--column: a, b"),
        (table(["1.77245E+12"] * 3), "2 rows share their time"),
        (table(["26-03-02", "26-03-03", "26-03-04"]), "day first or the year first"),
        (table(["0", "5", "10"], header=("Time (min)", "n")), "--time-column"),
        (
            table(["12.01.2026", "13.01.2026", "14.01.2026"], ["999", "1.000", "2"], "\t"),
            "'1.000' could have a decimal point or a decimal comma",
        ),
        (table(counts=["1", "2 ms", "3 ms"]), "line 2, .*another sort of unit"),
        (table(counts=["2", "2\x005", "3"]), "line 3, .*is not a number"),
        (table(counts=['"1', "2", "3"]), "line 2: a quote is not closed"),
        (table(counts=["1", "2", "x"], header=("time", '"a\nb"')), "line 5, "),
        (table([*TIMES[:2], "01/0\x002/2026"]), "line 4, time: .*is not a time"),
        (table([*TIMES[:2], "now"]), "line 4, time: 'now' is not a time"),
        (table(counts=["1", '"1,234"', "3"]), "line 3, .*point or a decimal comma"),
        (
            table([f"{t},{u}" for t, u in zip(TIMES, TIMES[::-1], strict=True)], header="abn"),
            "several columns hold times; name one with --time-column: a, b",
        ),
        (table([f"{t},{t * (t < '2026-01-13')}" for t in TIMES], header="abn"), "several columns"),
        (
            "Report, 2026\n" + table([f"{t},000" for t in TIMES], ["1,5", "2,5", "3,5"], ";"),
            "either of two separators",
        ),
        ("", "no rows of data"),
        ("time,requests\n", "no rows of data"),
    ],
)
def test_what_is_wrong_or_could_mean_two_things_is_named(saved, text, message):
    with pytest.raises(Invalid, match=message):
        read_traffic(saved(text))


def test_one_of_several_columns_of_times_is_named_and_the_others_are_no_counts(saved):
    both = [f"{t},{u}" for t, u in zip(TIMES, TIMES[::-1], strict=True)]
    traffic = read_traffic(saved(table(both, header="abn")), time="b")
    assert traffic.rates / traffic.rates[-1] == pytest.approx([4, 2, 1])


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Raë Nôvü-Riçmünö", "utf-8"),
        ("mémoire", "cp1252"),
        ("запросы", "cp1251"),
        ("请求", "utf-16"),
    ],
)
def test_a_name_is_found_in_any_encoding(saved, name, encoding):
    path = saved(table(header=("time", name.replace(" ", "\xa0"))), encoding)
    assert len(read_traffic(path, name).rates) == 3


def test_a_name_is_no_pattern_and_no_archive(tmp_path):
    (path := tmp_path / "[a]*.csv.gz").write_text(table())
    assert len(read_traffic(path).rates) == 3


def test_only_reading_a_table_loads_pandas():
    modules = "cli.main, simulator.experiments.catalogue, simulator.replay.lessons"
    script = f"import sys, {modules}; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0


def by_minute(name, values):
    return table([str(60 * n) for n in range(len(values))], map(str, values), header=("time", name))


RISING = [1000, 1060, 1180, 1240, 1480, 1540, 30, 150, 210]  # with a restart


@pytest.mark.parametrize(("name", "counter"), [("http_requests_total", None), ("requests", True)])
def test_a_running_total_is_differenced(saved, name, counter):
    traffic = read_traffic(saved(by_minute(name, RISING)), counter=counter)
    rates = np.array([traffic(60 * minute) for minute in range(8)])
    assert rates / rates[0] == pytest.approx([1, 2, 1, 4, 1, 1, 2, 1])
    assert re.search(f"{name} is taken as a running total.*Resets left out: 1", traffic.origin)


@pytest.mark.parametrize(
    "values", [RISING, range(10, 90, 10), [*range(500, 530), *range(400, 430)]]
)
def test_what_only_rises_is_refused_unless_a_name_or_a_flag_says_what_it_is(saved, values):
    with pytest.raises(Invalid, match=r"requests: only rises.*--counter.*--no-counter"):
        read_traffic(saved(by_minute("requests", values)))
    for name, counter in [("requests", False), ("rate(requests_total[1m])", None)]:
        traffic = read_traffic(saved(by_minute(name, values)), counter=counter)
        assert traffic.rates / traffic.rates[0] * values[0] == pytest.approx(list(values))
        assert ("only rises" in traffic.origin) == (counter is None)


def test_a_day_that_rises_and_falls_is_no_counter_whatever_its_name(saved):
    day = [*range(10, 170, 10), *range(150, 0, -20)]
    assert len(read_traffic(saved(by_minute("requests_total", day))).rates) == len(day)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (by_minute("requests", RISING), "only rises"),
        (table(counts=["1,2"] * 3, header=("time", "a", "b")), "several columns hold numbers"),
        (table(COUNTS, header="ab"), "no column looks like times"),
    ],
)
def test_an_experiment_advises_no_flag_that_it_lacks(saved, tmp_path, text, cause):
    said = invoke("experiment", "ceilings", "--traffic", saved(text), "--out", tmp_path).stderr
    assert re.search(f"{cause}.*; give two columns, named time and requests_per_s", said)
    assert "--" not in said


def test_a_running_total_as_the_load(saved):
    rows = [f"{60 * n},5,0.5,{total}" for n, total in enumerate(RISING)]
    path = saved("\n".join(["time,n,cpu,hits", *reversed(rows)]))
    with pytest.raises(Invalid, match="hits: only rises"):
        read_recording(path, ["n"], ["cpu"], "hits")
    recording = read_recording(path, ["n"], ["cpu"], "hits", counter=True)
    np.testing.assert_equal(recording.load, [np.nan, 1, 2, 1, 4, 1, np.nan, 2, 1])


def test_a_file_over_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(layout, "LARGEST_FILE", 50)
    with pytest.raises(Invalid, match="over the limit"):
        read_traffic(saved(table()))


def test_gaps_repeats_and_missing_readings_in_a_recording(saved):
    rows = ["Time,Max Clients,CPU", "0,5,10%", "10,5,0.2", "10,5,0.4", "20,6,", "30,6,1", "90,6,1"]
    recording = read_recording(saved("\n".join(rows)), ["max_clients"], ["cpu"])
    readings = [reading["signals"]["cpu"] for reading in recording.readings()]
    assert readings == [None, 0.1, pytest.approx(0.3), None, 1, None, 1]


def test_a_recording_says_how_it_was_read_and_what_it_lacks(saved):
    def read(*rows):
        return read_recording(saved("\n".join(["Timeouts (count),n,cpu", *rows])), ["n"], ["cpu"])

    recording = read("9,1,0.1", "0,2,0.2", "3,,0.3")
    assert recording.knobs.tolist() == [[1], [2]]
    assert "taken in order" in recording.origin
    assert "1 lack a knob" in recording.origin
    with pytest.raises(Invalid, match="no values of cpu"):
        read("9,1,", "0,2,")
    with pytest.raises(Invalid, match="2 rows lack a knob"):
        read("9,1,0.1", "0,,0.2", "3,,0.3")


def choices_in(path, choices):
    knob = ChoiceKnob.parse({"choices": choices, "initial": choices[0]})
    recording = read_recording(path, ["mode"], ["hits"], choice_knobs={"mode": knob})
    return [r["knobs"]["mode"] for r in recording.readings() if r["signals"]["hits"] is not None]


@pytest.mark.parametrize(
    ("choices", "texts", "meant"),
    [
        (["lru", "none"], ["LRU", "None", "", "lru"], ["lru", "none", "lru"]),
        (["a", "A", "1", "true"], ["A", "a", "1", "TRUE"], ["A", "a", "1", "true"]),
        (["least used", "é"], ["least\xa0used", "e\u0301"], ["least used", "é"]),
        (["a;b", 'c,"d"'], ["a;b", "a;b", '"c,""d"""'], ["a;b", "a;b", 'c,"d"']),
        ([False, True], ["TRUE", "False", "1", "0", "n/a"], [True, False, True, False]),
        ([0.5, 2, 1000], ["2.0", "50%", '"1,000"'], [2, 0.5, 1000]),
    ],
)
def test_a_column_of_choices(saved, choices, texts, meant):
    path = saved(table(texts, ["0.5"] * len(texts), header=("Mode", "Hits")))
    assert repr(choices_in(path, choices)) == repr(meant)


@pytest.mark.parametrize(
    ("choices", "texts", "message"),
    [
        (["lru", "arc"], ["lru", "lfu"], '\'lfu\' is not one of ."arc", "lru".'),
        (["lru", "LRU", "arc"], ["lru", "Lru"], '\'Lru\' could be any of ."LRU", "lru".'),
        ([False, True], ["true", "yes"], "'yes' is not one of .false, true."),
        ([1, 1024], ["1", "1 KiB"], "'1 KiB' is not one of"),
        ([1, 2, 4], ["1", "3"], "'3' is not one of .1, 2, 4."),
    ],
)
def test_what_is_no_choice_is_named_by_its_line(saved, choices, texts, message):
    with pytest.raises(Invalid, match=f"line 3, mode: {message}"):
        choices_in(saved(table(texts, ["1", "1"], header=("mode", "hits"))), choices)


def test_a_row_of_names_is_not_taken_for_the_header(saved):
    path = saved("A title\nmode,hits\nlru,0.5\narc,N/A\narc,0.7")
    assert choices_in(path, ["arc", "lru"]) == ["lru", "arc"]


def test_two_choices_at_one_time_do_not_become_the_one_between(saved):
    rows = ["time,mode,hits", "0,a,1", "10,a,1", "10,c,1", "20,c,1", "20,,1", "30,c,1", "40,a,1"]
    assert choices_in(saved("\n".join(rows)), ["a", "b", "c"]) == ["a", "c", "c", "a"]


def test_two_weeks_of_a_real_load_balancer():
    traffic = read_traffic(outside_data("traffic/elb_request_count_8c0756.csv"))
    assert traffic.duration == pytest.approx(14 * 86_400, rel=0.01)
    assert np.percentile(traffic.rates, 99) == pytest.approx(12, rel=0.01)
