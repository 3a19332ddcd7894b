"""`trimtab token`"""

from typing import Annotated
from urllib.parse import quote

import typer
from typer import Option

from cli.options import SERVICE_URL, Service, Token
from cli.remote import connected

app = typer.Typer(help="Issue and revoke tokens, with the admin's.", no_args_is_help=True)


@app.command()
def issue(
    controller: Annotated[
        str | None, Option(help="For this controller, or with a final * for all that start so.")
    ] = None,
    read_only: Annotated[
        bool, Option("--read-only", help="For Prometheus and the dashboard.")
    ] = False,
    note: Annotated[str | None, Option(help="What it is for.")] = None,
    service: Service = SERVICE_URL,
    token: Token = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    if read_only == bool(controller):
        raise typer.BadParameter("give either --controller or --read-only")
    with connected(service, token) as remote:
        wanted = {"controller": controller, "read_only": read_only, "note": note}
        issued = remote.call("POST", "/v1/tokens", wanted)
    typer.echo(issued["token"])
    typer.echo(f"To revoke it: trimtab token revoke {issued['id']}", err=True)


@app.command("list")
def list_tokens(service: Service = SERVICE_URL, token: Token = None) -> None:
    """Show each token's id, date, scope and note."""
    with connected(service, token) as remote:
        for page in remote.pages("/v1/tokens"):
            for entry in page["tokens"]:
                scope, day = entry["controller"] or "(read only)", entry["created_at"][:10]
                typer.echo(f"{entry['id']}  {day}  {scope}  {entry['note'] or ''}".rstrip())


@app.command()
def revoke(id: str, service: Service = SERVICE_URL, token: Token = None) -> None:
    """Revoke the token with this id."""
    with connected(service, token) as remote:
        remote.call("DELETE", f"/v1/tokens/{quote(id, safe='')}")
    typer.echo(f"Revoked {id}")
