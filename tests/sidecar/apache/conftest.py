import itertools
from contextlib import ExitStack

import pytest

from benchmarks.apache.private_server import PrivateApache, missing_packages
from tests.sidecar.apache.harness import Clients, ScriptedService, Sidecar
from tests.support import require


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_apache(cleanup):
    require(missing_packages())

    def start(mpm="prefork", keep_alive="2", workers=40, **config):
        apache = cleanup.enter_context(PrivateApache(mpm, keep_alive, workers, **config))
        apache.clients = Clients(apache)
        cleanup.callback(apache.clients.close)
        return apache

    return start


@pytest.fixture
def apache(start_apache):
    return start_apache()


@pytest.fixture
def service(cleanup):
    service = cleanup.enter_context(ScriptedService())
    cleanup.callback(service.shutdown)
    return service


@pytest.fixture
def start_sidecar(cleanup, service, tmp_path):
    logs = (tmp_path / f"sidecar-{n}.log" for n in itertools.count())

    def start(apache, *flags, apply=True, period=0.5, url=service.url, **how):
        flags = [*flags, "--period", period, *["--apply"] * apply]
        sidecar = cleanup.enter_context(Sidecar(apache, url, next(logs), flags, **how))
        cleanup.callback(lambda: print(sidecar.output))
        cleanup.callback(sidecar.kill)
        sidecar.says("now includes|: (scripted|holding|would set|set )")
        return sidecar

    return start
