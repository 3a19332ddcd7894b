"""Reads CSV files as spreadsheets and Grafana save them."""
