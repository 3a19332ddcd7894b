"""What Trimtab's servers share: the access guard, size limits and the error format."""
