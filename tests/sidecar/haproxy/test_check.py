"""What `--check` makes of an HAProxy's config."""

import os
import time
from pathlib import Path

import pytest

from sidecar.haproxy import config, runtime, syntax
from sidecar.haproxy.config import BackendSettings
from sidecar.haproxy.places import Places
from tests.sidecar.harness import eventually

SERVER = "server one 127.0.0.1:1 maxconn 50"


def in_force(proxy):
    with runtime.session(str(proxy.socket)) as haproxy:
        return config.read(haproxy)


@pytest.mark.parametrize(
    ("lines", "more", "remedy"),
    [
        (["default-server minconn 2"], [], "`minconn`"),
        ([], ["--socket", "user.sock"], "`level admin`"),
        ([], ["--socket", "missing.sock"], "`stats socket PATH level admin`"),
        (["backend raw", "mode tcp"], ["--backend", "raw"], "no HTTP backend"),
    ],
)
def test_what_would_defeat_it_is_named_and_stops_apply(proxy, run, lines, more, remedy):
    proxy.load(*lines, SERVER)
    for mode in ("--check", "--apply"):
        result = run(*more, mode)
        assert (result.returncode, remedy in result.stdout + result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("lines", "said"),
    [([], "for 5 s (it has no `timeout queue`, so"), (["timeout queue 1m"], "for 60 s")],
)
def test_a_long_queue_is_tuned_and_gets_the_line_that_cures_it(proxy, run, lines, said):
    proxy.load(*lines, SERVER)
    result = run("--check", "--deadline", 2)
    assert (result.returncode, said in result.stdout) == (0, True)
    (line,) = (line for line in result.stdout.splitlines() if line.startswith("    "))
    assert line.strip() == "timeout queue 1000ms"
    proxy.load(line, SERVER)
    assert "warning" not in run("--check", "--deadline", 2).stdout


@pytest.mark.parametrize(
    "lines",
    [
        ['timeout queue "$WAIT"'],
        ['timeout queue "${UNSET-400}"'],
        ['"${BOTH[*]}" 400000us'],
        ["timeout queue 9s", "timeout\t'queue' 4\"00\"ms#timeout queue 9s"],
        ["timeout connect 400ms", "timeout queue 0"],
        ["timeout queue 400", ".if defined(UNSET)", "timeout queue 9s", ".endif"],
        [
            *(".if version_before(1.0)", "timeout queue 9s", '.elif streq("$WAIT",400ms)'),
            *(".if !feature(NO_SUCH) && defined(WAIT)", "timeout queue 400", ".endif"),
            *(".else", "timeout queue 9s", ".endif"),
        ],
    ],
)
def test_the_queue_timeout_is_the_one_that_haproxy_really_keeps(
    proxy, new_backend, visit, monkeypatch, lines
):
    with monkeypatch.context() as only_for_haproxy:
        only_for_haproxy.setenv("WAIT", "400ms")
        only_for_haproxy.setenv("BOTH", "timeout queue")
        proxy.load(*lines, f"server one {new_backend(work=60).address} maxconn 1")
    backends, doubt, _ = in_force(proxy)
    assert not doubt
    assert (backends["app"].queue_timeout or backends["app"].connect_timeout) == pytest.approx(0.4)

    visit(0.3, 80)
    eventually(proxy.queued)
    began = time.monotonic()
    eventually(lambda: not proxy.queued())
    assert time.monotonic() - began < 4.5  # so it was none of the others, which are 5 s and more


def test_a_file_that_was_edited_since_it_was_loaded_is_not_believed(proxy, run):
    proxy.load(SERVER)
    file = proxy.folder / "haproxy.cfg"
    file.write_text(file.read_text() + "timeout queue 100ms\n")
    os.utime(file, (time.time() + 1,) * 2)
    assert "haproxy.cfg has changed since HAProxy loaded it" in run("--check").stdout


def test_settings_are_inherited_as_haproxy_does():
    text = """
    defaults patient
        timeout queue 5s
        default-server minconn 3
    backend inherits
        server a 127.0.0.1:1 minconn 0
    defaults
        # timeout queue 5s
    backend 'lacks'
        server a 127.0.0.1:1
        default-server minconn 3
    backend named from patient
        server-template a 2 127.0.0.1:1
    listen own
        timeout   queue 1s
    backend before_others
    ring log
        timeout connect 1s
    frontend front
        timeout queue 1s
    """
    found = config.settings_in(syntax.statements(text.splitlines(), {}))
    assert {name: (s.queue_timeout, s.has_minconn) for name, s in found.items()} == {
        "inherits": (5, False),
        "lacks": (0, False),
        "named": (5, True),
        "own": (1, False),
        "before_others": (0, False),
    }
    assert found["before_others"] == BackendSettings()


def test_an_address_is_given_only_as_the_config_spells_it():
    files = {
        Path("a.cfg"): 'backend app\nserver named app1.example:80 cookie SECRET\nserver held "$AT"',
        Path("b.cfg"): "server late :81\nserver-template t 2 x:1\npeers p\nserver named 10.0.0.1:1",
    }
    lines = [(file, line) for file, text in files.items() for line in text.splitlines()]
    places = Places(lines, syntax.numbered((text for _, text in lines), {"AT": "SECRET:80"}))
    a, b = files
    assert [places.of("app", name) for name in ("named", "held", "late", "t1")] == [
        (a, "app1.example:80"),
        (a, None),
        (b, ":81"),
        (a, None),
    ]


def test_what_cannot_be_resolved_is_said_without_showing_a_secret():
    for line, variables in (('timeout queue "$SECRET"', None), ('.if what("$A")', {"A": "SECRET"})):
        with pytest.raises(syntax.UnclearConfig) as unclear:
            list(syntax.statements([line], variables))
        assert "SECRET" not in str(unclear.value)
