"""What the policies of the `bandit` kind have in common."""

from dataclasses import dataclass, fields
from typing import Any

from controllers.bandits.actions import Choice, Menu
from controllers.bandits.intervals import ArmInterval
from controllers.bandits.spec import BanditSpec
from controllers.policy import Policy


@dataclass
class PerSlot:
    """Statistics whose every field is an array or a list, with an entry for each slot."""

    def take_from(self, earlier: "PerSlot", old_slots: dict[int, int]) -> None:
        for field in fields(self):
            ours, theirs = getattr(self, field.name), getattr(earlier, field.name)
            for slot, old_slot in old_slots.items():
                ours[slot] = theirs[old_slot]


class BanditPolicy(Policy[BanditSpec, Any, Choice, float]):
    """Keeps its per-slot statistics in `state.slots`. Rewards come as the user sent them."""

    def __init__(self, spec: BanditSpec) -> None:
        self.arm_names = list(spec.arms or [])
        self.reward_range = spec.reward_range

    def intervals(self, menu: Menu) -> list[ArmInterval]:
        """For each arm of the spec, or for none if the policy has none to give."""
        return []

    def arms_changed(self, new_slots: list[int]) -> None:
        """These slots have just been added. Raise `Conflict` if a retired arm was needed."""
