"""A PHP site behind nginx, whose requests last for as long as a test wants."""

import http.client
import itertools
import socket
from concurrent.futures import ThreadPoolExecutor

from benchmarks.apache import crowd
from benchmarks.php_fpm.private_nginx import PrivateNginx
from sidecar import backlogs
from tests.seeds import SEED
from tests.sidecar.harness import PATIENCE, eventually

# It waits in loops, as the signal with which a child is asked to finish cuts one sleep short.
PAGE = """<?php
ignore_user_abort(true);
$mark = fn ($name) => file_put_contents("marks/$name", '.', FILE_APPEND);
$mark('begun');
$ballast = str_repeat('x', ($_GET['mebibytes'] ?? 0) << 20);
if ($gate = $_GET['gate'] ?? null)
    for ($mark($gate); !file_exists("marks/$gate.open"); clearstatcache()) usleep(20000);
if (isset($_GET['connections'])) {  // a database that takes only so many
    for ($n = 0; $n < $_GET['connections']; $n++)
        if (flock($held = fopen("marks/connection-$n", 'c'), LOCK_EX | LOCK_NB)) break;
    if ($n == $_GET['connections']) [$_GET['status'], $_GET['sleep']] = [500, 0];
}
if (isset($_GET['alone']) && !flock($lock = fopen(__FILE__, 'r'), LOCK_EX)) exit('unlocked');
if (isset($_GET['answer_first'])) { echo 'early'; fastcgi_finish_request(); }
for ($end = microtime(true) + ($_GET['sleep'] ?? 0); microtime(true) < $end;) usleep(20000);
$cpu = fn () => ($used = getrusage())['ru_utime.tv_sec'] + $used['ru_utime.tv_usec'] / 1e6;
for ($end = $cpu() + ($_GET['spin'] ?? 0); $cpu() < $end;) md5(str_repeat('x', 100000));
http_response_code($_GET['status'] ?? 200);
echo isset($_GET['nap']) ? 'left ' . sleep($_GET['nap']) : 'whole';
$mark('ended');
"""


class Site:
    def __init__(self, fpm, cleanup, php=""):
        self.fpm, self.www = fpm, fpm.root / "www"
        self._marks = self.www / "marks"
        self._marks.mkdir(parents=True)
        self._marks.chmod(0o777)
        (self.www / "index.php").write_text(PAGE)
        self._threads, self._gates = (
            cleanup.enter_context(ThreadPoolExecutor(200)),
            itertools.count(),
        )
        self.nginx = cleanup.enter_context(PrivateNginx(fpm.listens, self.www, php))

    def get(self, query="", pool="www"):
        """The status and the body."""
        connection = http.client.HTTPConnection(
            "127.0.0.1", self.nginx.ports[pool], timeout=PATIENCE
        )
        try:
            connection.request("GET", f"/index.php?{query}")
            answer = connection.getresponse()
            return answer.status, answer.read().decode()
        finally:
            connection.close()

    def ask(self, query="", pool="www", times=1):
        return [self._threads.submit(self.get, query, pool) for _ in range(times)]

    def hold(self, count, pool="www", query=""):
        """Requests that run until the gate is opened."""
        name = f"gate-{next(self._gates)}"
        return Gate(self, name, pool, self.ask(f"gate={name}&{query}", pool, count))

    def limit(self, pool="www", at_most=20):
        """As found by trying: how many requests it runs at once."""
        gate, settled = self.hold(0, pool), []
        for count in range(1, at_most + 2):  # an ondemand pool forks only once for a bunch
            gate.add()
            eventually(lambda n=count: gate.inside + self.backlog(pool).waiting == n)

        def is_settled():
            # A dynamic pool adds a child each second, for as long as it may.
            settled.append(gate.inside)
            return len(settled) > 50 and settled[-50] == settled[-1]

        eventually(is_settled)
        gate.open()
        return settled[-1]

    def crowd(self, *streams, pool="www"):
        return self._threads.submit(crowd.send, self.nginx.ports[pool], streams, SEED)

    def backlog(self, pool="www"):
        listen = self.fpm.listens[pool]
        every = backlogs.every()
        return next(each for each in every if listen in (each.address, f"127.0.0.1:{each.port}"))

    def connect(self, pool="www"):
        """To PHP-FPM itself."""
        listen = self.fpm.listens[pool]
        if not listen.startswith("/"):
            return socket.create_connection(("127.0.0.1", int(listen.partition(":")[2])))
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(listen)
        return connection

    def count(self, mark):
        path = self._marks / mark
        return path.stat().st_size if path.exists() else 0

    def open(self, gate):
        (self._marks / f"{gate}.open").touch()


class Gate:
    def __init__(self, site, name, pool, answers):
        self._site, self._name, self._pool, self._answers = site, name, pool, answers

    @property
    def inside(self):
        return self._site.count(self._name)

    def add(self):
        self._answers += self._site.ask(f"gate={self._name}", self._pool)

    def has(self, inside, waiting=0):
        site = self._site
        eventually(lambda: (self.inside, site.backlog(self._pool).waiting) == (inside, waiting))
        return self

    def open(self):
        self._site.open(self._name)
        assert {answer.result() for answer in self._answers} == {(200, "whole")}


def static(children):
    return f"pm = static\npm.max_children = {children}"


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.conf")}


def pages(query, rate, seconds, **habits):
    return crowd.Stream(query, 0, seconds, rate, [f"/index.php?{query}"], **habits)
