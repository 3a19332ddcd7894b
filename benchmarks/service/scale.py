"""Memory with very many controllers, and the cost of a decision on a very long log."""

import itertools
import statistics
from contextlib import ExitStack

import psutil
import typer

from benchmarks.service import load, servers
from benchmarks.service.fixtures import clone_controllers, lengthen_log
from benchmarks.service.throughput import WORKLOADS
from service.storage.database import Database
from simulator.environments.apache_linear import ApacheLinear

app = typer.Typer(add_completion=False)


@app.command()
def controllers(backend: str = "sqlite", count: int = 100_000) -> None:
    """Each makes a decision, and the service's memory is read after every fifth of them."""
    server = ApacheLinear(1, {})
    with (
        servers.new_databases(backend, 1) as (url,),
        servers.running(*servers.TRIMTAB, url) as service,
    ):
        load.rate(service.url, [[("PUT", "/v1/controllers/0", server.controller)]], 60)
        clone_controllers(Database(url), count)
        paths = (f"/v1/controllers/{n}/decisions" for n in itertools.count(1))
        for used in range(count // 5, count + 1, count // 5):
            fifth = itertools.islice(paths, count // 5)
            rate = load.rate(service.url, ([("POST", p, server.observation)] for p in fifth), 600)
            memory = psutil.Process(service.pid).memory_info().rss / 2**20
            print(f"{used:,} controllers used: {memory:.0f} MiB, {rate:.0f} decisions a second")


@app.command()
def log(backend: str = "sqlite", rows: int = 10_000_000, turns: int = 5) -> None:
    """Two services take turns: one with an empty log, and one with a long one."""
    workload = WORKLOADS[0]
    with servers.new_databases(backend, 2) as databases, ExitStack() as stack:
        urls = [stack.enter_context(servers.running(*servers.TRIMTAB, db)).url for db in databases]
        for url in urls:
            load.rate(url, [[("PUT", workload.paths[0], workload.spec)]], 60)
        lengthen_log(Database(databases[1]), rows)
        for label, with_id in (("ids from the service", False), ("random ids from callers", True)):
            plain: list[load.Call] = [("POST", f"{workload.paths[0]}/decisions", {})]
            rounds = workload.rounds() if with_id else itertools.repeat(plain)
            rates = [[load.rate(url, rounds, 2) for url in urls] for _ in range(turns)]
            short, long = map(statistics.median, zip(*rates, strict=True))
            print(f"{label}: {short:,.0f} a second on a new log, {long:,.0f} with {rows:,} rows")


if __name__ == "__main__":
    app()
