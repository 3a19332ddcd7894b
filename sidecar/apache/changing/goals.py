"""The targets and ceilings that tuning aims for, from the operator's flags and the machine."""

from dataclasses import dataclass
from functools import partial

from sidecar import usage
from sidecar.apache.options import Options
from sidecar.apache.sensing.period import PeriodReadings
from sidecar.client import Json
from sidecar.errors import Problem
from sidecar.machine import Machine, parse_memory, parse_share

# Connections come in bursts: at this average, their peaks just fit.
SATURATION_CEILING = 0.7
# The weights that the papers give to a miss of each target.
TARGET_WEIGHTS = {"cpu": 5.0, "memory": 1.0}


@dataclass(frozen=True)
class Goals:
    """The values that the signals should be at (`targets`) or stay under (`ceilings`).

    They come from the operator's flags. With no target, memory and saturation get default ceilings.
    """

    targets: dict[str, float]
    ceilings: dict[str, float]  # those that the service is told of
    memory_ceiling: float  # MiB; the local rules keep it even where the service is not told

    @classmethod
    def derive(cls, options: Options, family: usage.ProcessFamily, machine: Machine) -> "Goals":
        def given(goal: str, **texts: str | None) -> dict[str, float]:
            values = {}
            for signal, text in texts.items():
                if text is not None:
                    parse = (
                        partial(parse_memory, machine=machine)
                        if signal == "memory"
                        else parse_share
                    )
                    values[signal] = parse(text, f"--{signal}-{goal}")
            return values

        targets = given("target", cpu=options.cpu_target, memory=options.memory_target)
        ceilings = given(
            "ceiling",
            cpu=options.cpu_ceiling,
            memory=options.memory_ceiling,
            saturation=options.saturation_ceiling,
        )
        if "cpu" in targets and "cpu" in ceilings:
            raise Problem("give either --cpu-target or --cpu-ceiling")
        in_use = usage.memory(family).total
        memory = ceilings.get("memory", usage.usual_ceiling(in_use, machine))
        if targets.get("memory", 0) > memory:
            raise Problem(f"--memory-target is above the memory ceiling of {memory:.0f} MiB")
        if not targets:
            ceilings = {"memory": memory, "saturation": SATURATION_CEILING} | ceilings
        return cls(targets, {k: v for k, v in ceilings.items() if k not in targets}, memory)

    def signals(self) -> Json:
        """Return the `signals` part of the controller's spec."""
        # The papers' policies weigh misses in the signals' own units, so memory goes as a
        # multiple of its target, a number of the same size as cpu.
        return {
            name: {"target": 1.0 if name == "memory" else value, "weight": TARGET_WEIGHTS[name]}
            for name, value in self.targets.items()
        } | {name: {"ceiling": value} for name, value in self.ceilings.items()}

    def readings(self, period: PeriodReadings) -> Json:
        """Return the period's value for each signal of the spec, in the spec's units."""
        memory = period.memory.total / self.targets.get("memory", 1) if period.memory else None
        known = {"cpu": period.cpu, "memory": memory, "saturation": period.saturation}
        return {name: known[name] for name in self.signals()}
