"""The HTTP API."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from controllers import registry
from controllers.bandits.spec import Reward
from controllers.shapes import SEED_LIMIT, Json
from service import schema, store
from service.database import Database
from service.fleet import Fleet
from service.metrics import Metrics
from web.body import read_json
from web.errors import Error

LARGEST_PAGE = 1000
USUAL_PAGE = 100

Name = Annotated[str, Path(pattern=r"^[A-Za-z0-9][A-Za-z0-9._:@-]*$", max_length=128)]
Limit = Annotated[int, Query(ge=1, le=LARGEST_PAGE)]


def controller_routes(database: Database, fleet: Fleet, metrics: Metrics) -> APIRouter:
    router = APIRouter(prefix="/v1", responses={"4XX": {"model": Error}, 503: {"model": Error}})

    @router.post(
        "/controllers/{name}/decisions",
        response_model=schema.Decision,
        openapi_extra=schema.body_of(schema.REQUESTS),
    )
    async def decide(name: Name, request: Request) -> Response:
        """Report an observation and get an action. The answer comes after the commit."""
        with metrics.decision_seconds.time():
            return JSONResponse(await fleet.decide(name, await read_json(request)))

    @router.post(
        "/controllers/{name}/decisions/{id:path}/reward",
        response_model=schema.RewardReceipt,
        openapi_extra=schema.body_of([Reward]),
    )
    async def reward(
        name: Name, id: Annotated[str, Path(min_length=1, max_length=128)], request: Request
    ) -> Response:
        """Report what a bandit's decision earned, at any time after it."""
        return JSONResponse(await fleet.reward(name, id, await read_json(request)))

    @router.put(
        "/controllers/{name}",
        response_model=schema.ControllerDetail,
        responses={201: {"model": schema.ControllerDetail}},
        openapi_extra=schema.body_of(schema.SPECS),
    )
    async def put_controller(name: Name, request: Request) -> Response:
        """Create a controller, or change its spec in a way that keeps what it has learned."""
        created, description = await fleet.put(name, await read_json(request))
        return JSONResponse(description, 201 if created else 200)

    @router.post("/controllers/{name}/dry-run", openapi_extra=schema.body_of(schema.SPECS))
    async def rehearse_spec(name: Name, request: Request) -> Json:
        """Refuse a spec as a PUT would, and store nothing."""
        await fleet.rehearse(name, await read_json(request))
        return {"status": "ok"}

    @router.delete("/controllers/{name}", status_code=204)
    async def delete_controller(name: Name) -> None:
        """Remove a controller and its log."""
        await fleet.delete(name)

    @router.get("/controllers", response_model=schema.ControllerPage)
    def list_controllers(after: str = "", limit: Limit = USUAL_PAGE) -> Json:
        """The controllers, in order of name."""
        with database.reading() as connection:
            return store.page_of_controllers(connection, after, limit)

    @router.get("/controllers/{name}", response_model=schema.ControllerDetail)
    def get_controller(name: Name) -> Json:
        """A controller's spec, and what it has learned."""
        with database.reading() as connection:
            return store.describe(connection, name)

    @router.get("/controllers/{name}/decisions", response_model=schema.DecisionPage)
    def list_decisions(
        name: Name, after: Annotated[int, Query(ge=0, lt=SEED_LIMIT)] = 0, limit: Limit = USUAL_PAGE
    ) -> Json:
        """The log of decisions, oldest first."""
        with database.reading() as connection:
            return store.page_of_decisions(connection, name, after, limit)

    @router.get("/policies", response_model=list[schema.PolicyEntry])
    async def list_policies() -> list[Json]:
        """Every policy, with its options."""
        return registry.catalogue()

    return router


def operator_routes(database: Database, metrics: Metrics) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    async def alive() -> Json:
        """The process is running."""
        return {"status": "ok"}

    @router.get("/readyz", responses={503: {"model": Error}})
    def ready() -> Json:
        """The database answers."""
        with database.reading() as connection:
            store.page_of_controllers(connection, after="", limit=1)
        return {"status": "ok"}

    @router.get("/metrics", response_class=Response)
    def prometheus_metrics() -> Response:
        """Metrics, in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @router.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    return router
