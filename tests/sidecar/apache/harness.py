"""A real sidecar process, a service that says what it is told to, and clients that hold workers."""

import itertools
import json
import os
import re
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sidecar.waiting import wait_until
from tests.support import TRIMTAB, trimtab

PATIENCE = 90  # seconds; only a failing test waits this long


class ScriptedService(ThreadingHTTPServer):
    """Advises `advice` (knobs, or a function that gives them), and otherwise what is in force."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ScriptedHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.advice, self.specs, self.requests = {}, [], []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def next_requests(self, count=1):
        """Requests about periods that begin after this call."""
        first = len(self.requests) + 1
        assert wait_until(lambda: len(self.requests) >= first + count, PATIENCE)
        return self.requests[first : first + count]

    def hears(self, **knobs):
        first = len(self.requests)

        def heard():
            return any(knobs.items() <= r["knobs"].items() for r in self.requests[first:])

        assert wait_until(heard, PATIENCE), self.requests[-1:]


class ScriptedHandler(BaseHTTPRequestHandler):
    def do_PUT(self):
        self.server.specs.append(self.body())
        self.answer({})

    def do_POST(self):
        request, advice = self.body(), self.server.advice
        if self.path.endswith("/dry-run"):
            self.answer({})
            return
        action = request["knobs"] | (advice() if callable(advice) else advice)
        self.server.requests.append(request)
        self.answer({"action": action, "reason": "scripted"})

    def body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def answer(self, content):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


class Sidecar(subprocess.Popen):
    def __init__(self, apache, service_url, log, flags, command=TRIMTAB):
        self.log = log
        command = [
            *command,
            "sidecar",
            "apache",
            "--config",
            apache.config,
            "--service",
            service_url,
        ]
        with log.open("w") as output:
            super().__init__([*command, *map(str, flags)], stdout=output, stderr=output)

    @property
    def output(self):
        return self.log.read_text()

    def says(self, pattern, times=1):
        def said():
            return len(re.findall(pattern, self.output)) >= times

        wait_until(lambda: said() or self.poll() is not None, PATIENCE)
        assert said(), self.output

    def stop(self):
        self.terminate()
        assert self.wait(PATIENCE) == 0, self.output


def once(apache, *flags, **keywords):
    """Run the sidecar to its end, as for --check and --undo."""
    return trimtab("sidecar", "apache", "--config", apache.config, *flags, **keywords)


class Clients:
    """Each from an address of its own, unless they come through one proxy."""

    def __init__(self, apache):
        self.port, self.open, self._hosts = apache.port, [], itertools.count(2)

    def send(self, path, proxied=False):
        source = "127.0.0.1" if proxied else f"127.0.1.{next(self._hosts) % 250 + 2}"
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE, (source, 0))
        request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: keep-alive\r\n\r\n"
        connection.sendall(request.encode())
        self.open.append(connection)
        return connection

    def idle(self, count, proxied=False):
        """A passing queue can fire the guard, so a connection that it closes is tried again."""
        for _ in range(count):
            wait_until(lambda: b"Keep-Alive" in self.send("/index.html", proxied).recv(4096), 1)

    def slow(self, count, seconds):
        return [self.send(f"/index.php?sleep={seconds}") for _ in range(count)]

    def header(self, path="/index.html"):
        """What a new connection is offered: the Keep-Alive timeout, or None for no keep-alive."""
        with self.send(path) as connection:
            offered = re.search(rb"Keep-Alive: timeout=(\d+)", connection.recv(4096))
        return offered and int(offered[1])

    def close(self):
        while self.open:
            self.open.pop().close()


def files_of(apache):
    """Everything but logs and run-time files, with modes and times."""
    return {
        path: (
            path.is_file() and (path.read_bytes(), os.lstat(path).st_mtime_ns),
            path.stat().st_mode,
        )
        for path in apache.root.rglob("*")
        if path.parent.name not in ("logs", "run")
    }


def reloads(apache):
    return apache.error_log.read_text().count("resuming normal operations") - 1


def eventually(condition):
    assert wait_until(condition, PATIENCE)
