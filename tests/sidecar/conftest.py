import itertools
from contextlib import ExitStack

import pytest

from controllers.control.sidecar_report import ServerDescription, SidecarReport
from tests.sidecar.harness import ScriptedService, Sidecar


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def service(cleanup):
    service = cleanup.enter_context(ScriptedService())
    cleanup.callback(service.shutdown)
    yield service
    # The real service would have taken all of it.
    for spec in service.specs:
        ServerDescription.model_validate(spec["server"])
    for request in service.requests:
        SidecarReport.model_validate(request["sidecar"])


@pytest.fixture
def launch(cleanup, tmp_path):
    logs = (tmp_path / f"sidecar-{n}.log" for n in itertools.count())

    def launch(*arguments, **how):
        sidecar = cleanup.enter_context(Sidecar(next(logs), arguments, **how))
        cleanup.callback(lambda: print(sidecar.output))
        return sidecar

    return launch
