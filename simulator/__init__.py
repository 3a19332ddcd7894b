"""Simulated servers, and the experiments that run policies against them."""
