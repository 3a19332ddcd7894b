import pytest

from benchmarks.apache.private_server import PrivateApache, missing_packages
from benchmarks.php_fpm.private_fpm import PrivateFpm, fpm_binary
from tests.sidecar.apache.harness import Clients
from tests.support import require


@pytest.fixture
def start_apache(cleanup):
    require(missing_packages())

    def start(mpm="prefork", keep_alive="2", workers=40, environment=None, **config):
        apache = PrivateApache(mpm, keep_alive, workers, **config)
        apache.environment |= environment or {}
        cleanup.enter_context(apache)
        apache.clients = Clients(apache)
        cleanup.callback(apache.clients.close)
        return apache

    return start


@pytest.fixture
def start_fpm(cleanup):
    require(None if fpm_binary() else "php-fpm")

    def start(children=2, **how):
        return cleanup.enter_context(
            PrivateFpm(f"pm = static\npm.max_children = {children}", **how)
        )

    return start


@pytest.fixture
def apache(start_apache):
    return start_apache()


@pytest.fixture
def start_sidecar(launch, service):
    def start(apache, *flags, apply=True, period=0.5, url=service.url, **how):
        flags = [*flags, "--period", period, *["--apply"] * apply]
        sidecar = launch("apache", "--config", apache.config, "--service", url, *flags, **how)
        sidecar.says("now includes|: (scripted|holding|would set|set )")
        if apply:
            apache.clients.sidecars.append(sidecar)
        return sidecar

    return start
