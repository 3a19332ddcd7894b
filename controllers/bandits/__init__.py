"""Policies that choose one arm and see its reward."""
