"""Reads CSV files as spreadsheets, Grafana and InfluxDB save them.

pandas splits the cells and converts them, but is never left to guess: it would take 01/02/2026 as
January, and 1,5 as 15. It is slow to load, so import this package only to read a file.
"""
