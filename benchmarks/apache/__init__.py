"""A private Apache, visitors for it, and the trial. The tests use the first two as well."""
