"""Sensing and changing Apache httpd 2.4."""
