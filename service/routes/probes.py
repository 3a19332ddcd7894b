"""The routes for a load balancer and for Prometheus."""

from contextlib import suppress

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from controllers.shapes import Json
from service.gauges import FleetGauges
from service.metrics import Metrics
from service.storage import overview
from service.storage.database import FAILURES
from service.threads import ThreadPools


def probe_routes(threads: ThreadPools, metrics: Metrics, most_series: int | None) -> APIRouter:
    router = APIRouter(tags=["probes"])

    @router.get("/healthz")
    async def alive() -> Json:
        """The process is running."""
        return {"status": "ok"}

    @router.get("/readyz")
    async def ready() -> Json:
        """The database answers."""
        try:
            await threads.read(overview.page_by_name, after="", limit=1)
        except FAILURES:
            # Anyone may ask, and the driver's message names hosts and users.
            raise HTTPException(503, "the database does not answer") from None
        return {"status": "ok"}

    @router.get(
        "/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}}
    )
    async def prometheus_metrics() -> Response:
        """Metrics, in Prometheus's text format."""
        fleet = b""
        with suppress(*FAILURES):  # the replica's own counters matter most during an outage
            gauges = await threads.read(FleetGauges, most_series)
            fleet = await threads.compute(generate_latest, gauges)
        metrics.database_up.set(bool(fleet))
        text = generate_latest(metrics.registry) + fleet
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
