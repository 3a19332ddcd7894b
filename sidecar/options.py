"""What the operator tells any sidecar."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Common:
    service: str
    token: str | None
    name: str | None
    policy: str | None
    period: float
    metrics: str
