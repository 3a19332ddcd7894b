"""The routes by which the admin issues and revokes tokens, and a caller asks about its own."""

from fastapi import APIRouter, Request

from controllers.shapes import Conflict, Json
from service.grants import TokenChecker
from service.routes import schema
from service.routes.parameters import USUAL_PAGE, Id, Limit, Text
from service.storage import tokens
from service.threads import ThreadPools
from web.body import read_json


def token_routes(threads: ThreadPools, token_checker: TokenChecker, has_admin: bool) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["tokens"])

    @router.post(
        "/tokens",
        status_code=201,
        response_model=schema.IssuedToken,
        openapi_extra=schema.body_of([schema.WantedToken]),
    )
    async def issue_token(request: Request) -> Json:
        """A token for one controller, or one that only reads. It is shown this once."""
        wanted = schema.WantedToken.parse(await read_json(request))
        if not has_admin:
            raise Conflict("", "the service has no TRIMTAB_TOKEN, so it would check no token")
        return await threads.write(tokens.issue, wanted.controller, wanted.note)

    @router.get("/tokens", response_model=schema.TokenPage)
    async def list_tokens(after: Text = "", limit: Limit = USUAL_PAGE) -> Json:
        """The tokens that are in force, without their secrets."""
        return await threads.read(tokens.page, after, limit)

    @router.delete("/tokens/{id}", status_code=204)
    async def revoke_token(id: Id) -> None:
        """Revoke a token. Other replicas follow within two seconds."""
        token_checker.forget(await threads.write(tokens.revoke, id))

    @router.get("/access", response_model=schema.Access)
    async def show_access(request: Request) -> Json:
        """What the caller's token allows, so that a page can offer only that."""
        return {"may_steer": request.state.is_admin}

    return router
