"""Puts the service together."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from sqlalchemy.exc import OperationalError

from controllers.shapes import Conflict, FieldError
from service.batch import PolicyFailed
from service.database import Database
from service.fleet import Fleet, Overloaded
from service.metrics import Metrics
from service.routes import controller_routes, operator_routes
from service.schema import describe_bodies
from service.store import NotFound
from web.access import AccessGuard
from web.errors import error_response, use_error_format

log = logging.getLogger(__name__)

RETRY_SOON = {"Retry-After": "1"}


def create_app(database: Database, token: str | None = None) -> FastAPI:
    metrics = Metrics()
    fleet = Fleet(database, metrics)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        await fleet.close()
        database.close()

    app = FastAPI(title="Trimtab", version=version("trimtab"), lifespan=lifespan, redoc_url=None)
    app.add_middleware(AccessGuard, token=token)
    app.include_router(controller_routes(database, fleet, metrics))
    app.include_router(operator_routes(database, metrics))
    use_error_format(app)
    _explain_failures(app, metrics)
    describe_bodies(app)
    return app


def _explain_failures(app: FastAPI, metrics: Metrics) -> None:
    @app.exception_handler(FieldError)
    async def refused(request: Request, error: FieldError) -> Response:
        return error_response(409 if isinstance(error, Conflict) else 422, str(error), error.field)

    @app.exception_handler(NotFound)
    async def not_found(request: Request, error: NotFound) -> Response:
        return error_response(404, str(error), error.field)

    @app.exception_handler(PolicyFailed)
    async def policy_failed(request: Request, error: PolicyFailed) -> Response:
        metrics.failures.labels("policy").inc()
        return error_response(500, str(error))

    @app.exception_handler(Overloaded)
    async def overloaded(request: Request, error: Overloaded) -> Response:
        metrics.failures.labels("overload").inc()
        return error_response(503, str(error), headers=RETRY_SOON)

    @app.exception_handler(OperationalError)
    async def database_failed(request: Request, error: OperationalError) -> Response:
        metrics.failures.labels("database").inc()
        log.error("the database failed: %s", error.orig)
        return error_response(503, f"the database failed: {error.orig}", headers=RETRY_SOON)
