"""Signals in, knobs out."""
