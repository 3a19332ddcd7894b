"""Policies for finite Markov decision processes."""
