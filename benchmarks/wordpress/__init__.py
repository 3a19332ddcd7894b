"""Debian's WordPress in a rush, with and without Trimtab."""
