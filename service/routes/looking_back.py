"""The routes that read a controller's log."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse

from controllers.shapes import Json
from hindsight.report import report
from hindsight.timeline import timeline
from service.routes import log_schema
from service.routes.parameters import USUAL_PAGE, Limit, Name, Position
from service.routes.times import Since, Until, closed_range, time_range
from service.storage import pages
from service.storage.ranges import LogReader
from service.threads import ThreadPools

USUAL_BUCKETS = 600  # about the pixels of a chart


def log_routes(threads: ThreadPools) -> APIRouter:
    router = APIRouter(prefix="/v1/controllers/{name}", tags=["log"])
    # Each takes memory by its range, and the core from the decisions.
    one_at_a_time = asyncio.Lock()

    async def look_back(name: str, work: Callable[[LogReader], Json]) -> Response:
        def run() -> Response:
            with threads.database.reading_one_moment() as connection:
                return JSONResponse(work(LogReader(connection, name)))

        async with one_at_a_time:
            return await threads.compute(run)

    @router.get("/decisions", response_model=log_schema.DecisionPage)
    async def list_decisions(
        name: Name,
        after: Position = 0,
        limit: Limit = USUAL_PAGE,
        order: Literal["oldest", "newest"] = "oldest",
        since: Since = None,
        until: Until = None,
    ) -> Response:
        """The log of decisions, each with its reward or its outcome."""
        wanted = pages.Wanted(after, limit, order == "newest", time_range(since, until))
        return JSONResponse(await threads.read(pages.of_decisions, name, wanted))

    @router.get("/events", response_model=log_schema.EventPage)
    async def list_events(
        name: Name,
        after: Position = 0,
        limit: Limit = USUAL_PAGE,
        since: Since = None,
        until: Until = None,
    ) -> Response:
        """The whole log, oldest first, as `trimtab replay` takes it."""
        wanted = pages.Wanted(after, limit, times=time_range(since, until))
        return JSONResponse(await threads.read(pages.of_events, name, wanted))

    @router.get("/timeline", response_model=log_schema.Timeline)
    async def show_timeline(
        name: Name,
        since: Since = None,
        until: Until = None,
        points: Annotated[int, Query(ge=10, le=2000)] = USUAL_BUCKETS,
    ) -> Response:
        """A range, by default the last hour, thinned so that peaks and every change survive."""
        times = closed_range(since, until, "1h")
        return await look_back(
            name,
            lambda log: timeline(log.periods(*times), points, log.decisions) | {"log": log.span()},
        )

    @router.get("/report", response_model=log_schema.Report)
    async def show_report(name: Name, since: Since = None, until: Until = None) -> Response:
        """What happened in a range, by default the last week, and advice on a fixed setting."""
        times = closed_range(since, until, "7d")

        def tell(log: LogReader) -> Json:
            around = partial(log.around, *times)
            return {"name": name} | report(log.periods(*times), log.decisions, around)

        return await look_back(name, tell)

    return router
