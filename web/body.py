"""Reads a JSON body of bounded size."""

from typing import Any

from fastapi import HTTPException, Request
from pydantic_core import from_json

LARGEST_BODY = 2**20  # bytes; the largest real spec is a few kilobytes


async def read_json(request: Request) -> object:
    return parse_json(await read_body(request))


async def read_body(request: Request) -> bytes:
    """Read a body that is declared as JSON and is within `LARGEST_BODY`, or raise a 4xx error."""
    # A web page can send a form or plain text anywhere, but JSON only with the server's consent.
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() != "application/json":
        raise HTTPException(415, "send the body with Content-Type: application/json")
    promised, body = int(request.headers.get("content-length", 0)), bytearray()
    while max(promised, len(body)) <= LARGEST_BODY:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "the body was cut short")
        body += message.get("body", b"")
        if not message.get("more_body") and len(body) <= LARGEST_BODY:
            return bytes(body)
    raise HTTPException(413, f"the body is over the limit of {LARGEST_BODY} bytes")


def parse_json(body: bytes) -> object:
    """Parse a body, or raise 422. More than 200 levels of nesting are refused too."""
    try:
        # NaN and Infinity pass here, so that validation can name the field that holds them.
        return from_json(body, allow_inf_nan=True)
    except ValueError as error:
        raise HTTPException(422, f"the body is not valid JSON: {error}") from None


def body_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Describe a body for `openapi_extra`. FastAPI cannot see one that a route reads itself."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
