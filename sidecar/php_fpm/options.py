"""What the operator asked for on the command line."""

from dataclasses import dataclass
from pathlib import Path

from sidecar.options import Common


@dataclass(frozen=True)
class Options(Common):
    """The flags of `trimtab sidecar php-fpm`. None stands for a flag that was not given."""

    config: list[Path] | None
    pool: list[str] | None
    memory_ceiling: str | None
    min_children: int | None
    max_children: int | None
    deadline: float | None
    no_shed: bool
