"""Reads a JSON body of bounded size."""

from typing import Any

from fastapi import HTTPException, Request
from pydantic_core import from_json
from starlette.requests import ClientDisconnect

LARGEST_BODY = 2**20  # bytes; the largest real spec is a few kilobytes


async def read_json(request: Request) -> object:
    # A web page can send a form or plain text anywhere, but JSON only with the server's consent.
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() != "application/json":
        raise HTTPException(415, "send the body with Content-Type: application/json")
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > LARGEST_BODY:
                raise HTTPException(413, f"the body is over the limit of {LARGEST_BODY} bytes")
        # NaN and Infinity pass here, so that validation can name the field that holds them.
        return from_json(body, allow_inf_nan=True)
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    except ValueError as error:
        raise HTTPException(422, f"the body is not valid JSON: {error}") from None


def body_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """For `openapi_extra`, as FastAPI cannot see a body that a route reads for itself."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
