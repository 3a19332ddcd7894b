"""What Trimtab's servers share: access, size limits, the error format, and a client."""
