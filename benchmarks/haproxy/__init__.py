"""The HAProxy trial, and the private HAProxy that the tests use too."""
