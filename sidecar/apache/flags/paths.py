"""The URL paths at which Apache answers for the sidecar, and the file of the busy page."""

# With no dot, as many sites refuse every path that has a hidden name in it.
OWN_PATHS = "/trimtab-sidecar/"
PROBE_PATH, BUSY_PATH = f"{OWN_PATHS}probe", f"{OWN_PATHS}busy"
BUSY_FILE = "busy.asis"
