"""How fast the service is, and how it scales. Run each with `python -m`."""
