"""Seeded simulations that speak the service's own shapes."""
