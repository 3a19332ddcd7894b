"""One recording, as Grafana and InfluxDB give it."""

import json

import numpy as np
import pytest

from controllers.shapes import Invalid
from simulator.replay.csv_recording import read_recording
from simulator.replay.traffic import read_traffic
from tests.support import invoke

MIB = 2**20
SERIES = {
    "workers": [100, 100, 1500],
    "cpu": [0.25, None, 0.5],
    "memory": [512 * MIB, 768 * MIB, 1536 * MIB],
}
EPOCHS = [1768262100, 1768262400, 1768262700]
STAMPS = ["2026-01-12T23:55:00Z", "2026-01-13T00:00:00Z", "2026-01-13T00:05:00Z"]
RANGE = "2026-01-12T00:00:00.123456789Z,2026-01-14T00:00:00.123456789Z"

GRAFANA = """\
"Time","workers","cpu","memory"
1768262100000,100,0.25,536870912
1768262400000,100,,805306368
1768262700000,1500,0.5,1610612736
"""
FORMATTED = """\
"Time","workers","cpu","memory","requests"
2026-01-12 23:55:00,100,25.0%,512 MiB,600 req/s
2026-01-13 00:00:00,100,undefined,768 MiB,1.20K req/s
2026-01-13 00:05:00,1.50 K,50%,1.50 GiB,300 req/s
"""
PIVOTED = f"""\
#group,false,false,true,true,false,true,true,false,false,false
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,string,string,long,double,long
#default,_result,,,,,,,100,,
,result,table,_start,_stop,_time,_measurement,host,workers,cpu,memory
,,0,{RANGE},{STAMPS[0]},web,a,,0.25,536870912
,,0,{RANGE},{STAMPS[1]},web,a,,,805306368
,,0,{RANGE},{STAMPS[2]},web,a,1500,0.5,1610612736
"""


def points(times, values):
    return [(time, value) for time, value in zip(times, values, strict=True) if value is not None]


def flux_table(field, values, annotated=True, **tags):
    notes = [
        "#group,false,false,true,true,false,false,true,true" + ",true" * len(tags),
        f"#datatype,string,long,{'dateTime:RFC3339,' * 3}double" + ",string" * (2 + len(tags)),
        "#default,mean,,,,,,," + "," * len(tags),
    ]
    header = ",".join([",result,table,_start,_stop,_time,_value,_field,_measurement", *tags])
    labels = ",".join([field, "web", *tags.values()])
    rows = [f",,0,{RANGE},{time},{value},{labels}" for time, value in points(STAMPS, values)]
    return "\n".join([*notes * annotated, header, *rows, "", ""])


def flux(annotated):
    """Its tables have different tags, and so different columns."""
    tags = {"cpu": {"core": "all", "host": "a"}, "memory": {"host": "a"}}
    return "".join(flux_table(f, v, annotated, **tags.get(f, {})) for f, v in SERIES.items())


def influxql(header, row):
    return "".join(
        header.format(name=name)
        + "".join(row.format(name, time * 10**9, value) for time, value in points(EPOCHS, values))
        for name, values in SERIES.items()
    )


DOWNLOADS = {
    "grafana": (GRAFANA, "utf-8"),
    "grafana, for excel": ("sep=;\n" + GRAFANA.replace(",", ";"), "utf-8-sig"),
    "grafana, for excel, later": (GRAFANA.replace(",", "\t"), "utf-16"),
    "flux": (flux(annotated=True), "utf-8"),
    "flux, with no annotations": (flux(annotated=False), "utf-8"),
    "flux, through a spreadsheet": (flux(annotated=True).replace(",", ";"), "utf-8-sig"),
    "flux, pivoted": (PIVOTED, "utf-8"),
    "1.x, by field": (influxql("name,tags,time,{name}\n", 'web,"a=1,b=2",{1},{2}\n'), "utf-8"),
    "1.x, by measurement": (influxql("name,tags,time,mean\n", "{0},,{1},{2}\n"), "utf-8"),
    "1.x, from its shell": (influxql("name,time,value\n", "{0},{1},{2}\n"), "utf-8"),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "download.csv").write_text(text, encoding, newline="\r\n")
        return path

    return save


def read(path):
    with path.open("rb") as file:
        return read_recording(file, ["workers"], ["cpu", "memory"])


@pytest.mark.parametrize("download", DOWNLOADS)
def test_every_download_gives_the_same_recording(saved, download):
    recording = read(saved(*DOWNLOADS[download]))
    table = np.hstack([recording.knobs, recording.signals]).T
    np.testing.assert_equal(table, np.array(list(SERIES.values()), dtype=float))
    assert "every 0:05:00, over 0:10:00" in recording.origin


def test_formatted_data_is_brought_to_one_unit_which_is_named(saved):
    recording = read(path := saved(FORMATTED))
    assert recording.knobs.T.tolist() == [SERIES["workers"]]
    np.testing.assert_equal(recording.signals.T, [[0.25, np.nan, 0.5], [512, 768, 1536]])
    assert "memory in MiB" in recording.origin
    rates = read_traffic(path, "requests").rates
    assert rates / rates[0] == pytest.approx([1, 2, 0.5])


@pytest.mark.parametrize(
    ("goal", "says"),
    [
        ({"ceiling": 1000}, "given 2 periods"),
        ({"ceiling": 1000 * MIB}, "memory: is in MiB"),
        ({"minimize": True}, "memory: is in MiB"),
    ],
)
def test_a_unit_is_taught_only_if_it_is_the_specs(api, saved, tmp_path, goal, says):
    knobs = {"workers": {"min": 1, "max": 2000, "initial": 100}}
    spec = {"kind": "control", "signals": {"cpu": {"ceiling": 1}, "memory": goal}, "knobs": knobs}
    (path := tmp_path / "spec.json").write_text(json.dumps(spec))
    taught = invoke("teach", "web", saved(FORMATTED), "--spec", path, "--service", api.base_url)
    assert says in taught.stdout + taught.stderr


def test_the_series_of_several_servers_are_not_mixed(saved):
    path = saved(flux_table("hits", [1, 2, 1], host="a") + flux_table("hits", [4, 1, 2], host="b"))
    with pytest.raises(Invalid, match="--column: hits a, hits b"):
        read_traffic(path)
    rates = read_traffic(path, "hits b").rates
    assert rates / rates[1] == pytest.approx([4, 1, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (flux_table("a", [1, 2, 1]) + flux_table("hits", [1, "x", 1]), "line 14, hits: 'x' is not"),
        ("name,tags,time,hits\nweb,,10,1\nweb,,10,2\n", "line 3, time: .*group by every tag"),
        (flux_table("hits", [1, 2, 1]) + ",error,reference\n,timed out,\n", "line 9, time: "),
        (flux_table("hits", [None] * 3), "no rows of data"),
        (",result,table,_value\n,,0,5\n", "line 1: .*no _time"),
    ],
)
def test_what_is_wrong_in_a_download_is_named(saved, text, message):
    with pytest.raises(Invalid, match=message):
        read_traffic(saved(text), "hits")
