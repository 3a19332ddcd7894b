"""Rules that act within a second, with no service. Sidecars and the simulator run the same ones."""
