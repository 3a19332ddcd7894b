"""Runs beside a web server, and talks to the service over HTTP only."""
