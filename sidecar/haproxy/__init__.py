"""Tunes the maxconn of HAProxy's servers, through its runtime socket."""
