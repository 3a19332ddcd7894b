"""Serves the dashboard's files. They hold no data, so they need no token."""

from importlib.resources import files
from pathlib import PurePath

from starlette.responses import Response
from starlette.routing import Route

FOLDERS = ("dashboard", "dashboard/vendor")
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
HEADERS = {
    # Nothing from elsewhere, and no other page may frame the pause button.
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def dashboard_routes() -> list[Route]:
    return [
        Route(
            "/" if file.name == "index.html" else f"/{folder}/{file.name}",
            Response(file.read_bytes(), headers=HEADERS, media_type=media_type),
            methods=["GET"],
        )
        for folder in FOLDERS
        for file in (files("service") / folder).iterdir()
        if (media_type := MEDIA_TYPES.get(PurePath(file.name).suffix))
    ]
