"""`trimtab fit` and `trimtab teach`"""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from cli.logs import File
from cli.options import SERVICE_URL, Service, Token, assignments
from cli.output import plain_errors, print_table
from cli.remote import connected

BATCH_BYTES = 2**19  # half of what the service takes

Load = Annotated[str | None, Option(help="The column that measures demand, if there is one.")]
TimeColumn = Annotated[str | None, Option(help="If it is not found by itself.")]


def fit(
    file: File,
    knobs: Annotated[str, Option(help="Their columns, with commas between.")],
    signals: Annotated[str, Option(help="Their columns, with commas between.")],
    load: Load = None,
    time_column: TimeColumn = None,
    target: Annotated[list[str] | None, Option(help="SIGNAL=VALUE; repeatable.")] = None,
    ceiling: Annotated[list[str] | None, Option(help="SIGNAL=VALUE; repeatable.")] = None,
    floor: Annotated[list[str] | None, Option(help="SIGNAL=VALUE; repeatable.")] = None,
) -> None:
    """Fit a server model to a CSV of knobs and signals, and compare policies on it."""
    from controllers.shapes import Invalid
    from simulator.replay import fitted_server, fitting
    from simulator.replay.recording import read_recording

    knob_names, signal_names = _names(knobs, "--knobs"), _names(signals, "--signals")
    goals = _goals(signal_names, target=target, ceiling=ceiling, floor=floor)
    with plain_errors(Invalid, OSError):
        recording = read_recording(file, knob_names, signal_names, load, time_column)
        typer.echo(recording.origin)
        model = fitting.fit(recording)
        for name, why in model.unclear.items():
            typer.echo(f"{name} {why}, which is not enough to tell what it does.")
        if model.unclear.keys() >= set(knob_names):
            typer.echo("The knobs never moved enough to tell. Record each at a few settings.")
            return
        print_table("Lasting effects, with 95% intervals", fitted_server.effects(model))
        title = f"Error on the last {model.held_out} of {model.rows} rows, held out from the fit"
        print_table(title, fitted_server.accuracy(model))

        fits = dict(zip(signal_names, model.signals, strict=True))
        goals = goals or {name: {"target": signal.axis.centre} for name, signal in fits.items()}
        for name in [name for name in goals if not fits[name].predicts]:
            typer.echo(f"The model of {name} is too poor to compare policies on.")
            del goals[name]
        if goals:
            aims = [f"{name} {k} {v:.4g}" for name, goal in goals.items() for k, v in goal.items()]
            table = fitted_server.compare_policies(model, goals)
            print_table(table.title, table.cells())
            typer.echo(f"From the last recorded setting, for: {', '.join(aims)}.")


def teach(
    name: str,
    file: File,
    spec: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="JSON. Create the controller first.")
    ] = None,
    load: Load = None,
    time_column: TimeColumn = None,
    service: Service = SERVICE_URL,
    token: Token = None,
) -> None:
    """Give a controller a head start from a CSV with a column for each knob and signal."""
    from controllers import registry
    from controllers.control.spec import MOST_READINGS, ControlSpec
    from simulator.replay.recording import read_recording

    with connected(service, token) as remote, plain_errors(ValueError, OSError):
        wanted = _json_in(spec) if spec else remote.call_about(name, "GET")["spec"]
        if not isinstance(checked := registry.create(wanted).spec, ControlSpec):
            raise ValueError("only a controller of the control kind learns from a recording")
        knobs, signals = list(wanted["knobs"]), list(wanted["signals"])
        recording = read_recording(file, knobs, signals, load, time_column, checked.choice_knobs())
        typer.echo(recording.origin)
        if spec:
            remote.call_about(name, "PUT", body=wanted)
        readings = list(recording.readings())
        size = min(MOST_READINGS, BATCH_BYTES // max(map(len, map(json.dumps, readings))))
        for start in range(0, len(readings), size):
            batch = readings[start : start + size]
            # The same rows get the same id, so that running this twice teaches them once.
            id = hashlib.sha256(json.dumps([start, batch], sort_keys=True).encode()).hexdigest()
            remote.call_about(name, "POST", "/history", {"id": id, "readings": batch})
        complete = sum(None not in reading["signals"].values() for reading in readings)
        typer.echo(f"{name} has been given {complete:,} periods that have every signal.")
        for sentence in remote.call_about(name, "GET")["explanation"]:
            typer.echo(f"  {sentence}")


def _json_in(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None


def _names(text: str, flag: str) -> list[str]:
    if not (names := [name.strip() for name in text.split(",") if name.strip()]):
        raise typer.BadParameter("names no column", param_hint=flag)
    return names


def _goals(signals: list[str], **given: list[str] | None) -> dict[str, Any]:
    goals = {}
    for kind, texts in given.items():
        for name, value in assignments(texts, f"--{kind}").items():
            if name not in signals or name in goals or type(value) not in (int, float):
                why = f"{name} must be one of --signals, with one number as its goal"
                raise typer.BadParameter(why, param_hint=f"--{kind}")
            goals[name] = {kind: value}
    return goals
