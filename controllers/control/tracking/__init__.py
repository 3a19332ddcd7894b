"""Policies for a real server: a model, a choice of move, and supervision of both."""
