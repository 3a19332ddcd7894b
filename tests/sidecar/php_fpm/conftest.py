import pytest

from benchmarks.php_fpm import private_nginx
from benchmarks.php_fpm.private_fpm import PrivateFpm, fpm_binary
from benchmarks.ports import free_port
from tests.sidecar.php_fpm.harness import Site
from tests.support import require


@pytest.fixture(autouse=True)
def programs():
    require(None if fpm_binary() and private_nginx.BINARY.exists() else "php-fpm and nginx")


@pytest.fixture
def start_site(cleanup):
    """From a PrivateFpm that has not started, or from its arguments."""

    def start(fpm="", php="", **how):
        fpm = fpm if isinstance(fpm, PrivateFpm) else PrivateFpm(fpm, **how)
        return Site(cleanup.enter_context(fpm), cleanup, php)

    return start


@pytest.fixture
def site(start_site):
    return start_site()


@pytest.fixture
def start_sidecar(launch, service):
    def start(site, *flags, apply=True, period=0.5, url=service.url, **how):
        flags = [*flags, "--period", period, *["--apply"] * apply]
        sidecar = launch("php-fpm", "--config", site.fpm.config, "--service", url, *flags, **how)
        sidecar.says("registered as|the knobs hold")
        return sidecar

    return start


@pytest.fixture
def unused_port():
    return free_port()
