"""Reads CSV files as spreadsheets, Grafana and InfluxDB save them.

pandas is never left to guess: it would take 01/02/2026 as January, and 1,5 as 15. It reads a column
under each convention, and `cells.agreed` refuses if those that make sense differ. pandas is slow to
load, so import this package only to read a file.
"""
