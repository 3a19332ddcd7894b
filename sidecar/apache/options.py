"""What the operator asked for on the command line."""

from dataclasses import dataclass
from pathlib import Path

from sidecar.options import Common


@dataclass(frozen=True)
class Options(Common):
    """The flags of `trimtab sidecar apache`. None stands for a flag that was not given."""

    no_reload: bool
    config: Path | None
    status_url: str | None
    deadline: float | None
    no_shed: bool
    never_shed: list[str] | None
    memory_ceiling: str | None
    saturation_ceiling: str | None
    cpu_ceiling: str | None
    memory_target: str | None
    cpu_target: str | None
    min_workers: int | None
    max_workers: int | None
    min_keep_alive: float | None
    max_keep_alive: float | None
    always_tune_keep_alive: bool
    change_burst: int
    changes_per_hour: float
