"""The baseline that every other policy has to beat."""

from numpy.random import Generator

from controllers.control.policy import ControlPolicy, Move, Reading
from controllers.shapes import Json


class Fixed(ControlPolicy):
    """Keeps every knob at its initial value."""

    state = None
    quick = True
    takes_choices = "all"

    def act(self, observation: Reading, rng: Generator) -> Move:
        return Move(self.limits.initial, "the fixed policy keeps every knob at its initial value")

    def learn(self, observation: Reading, action: Move, outcome: Reading) -> None:
        """There is nothing to learn."""

    def learned(self) -> Json:
        return {}
