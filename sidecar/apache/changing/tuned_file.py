"""The text of tuned.conf, the one config file that the sidecar writes."""

import math

from sidecar.apache.server.config import Config, PoolSize, Setting


def mpm_condition(mpm: str) -> str:
    """Return the line that opens the settings, and confines them to this MPM."""
    # Under another MPM the numbers would be wrong, and the pool's directives a syntax error.
    return f"<IfModule mpm_{mpm}_module>"


def render(operator: Config, setting: Setting, pool: PoolSize, flag_directives: str) -> str:
    """Return the text of tuned.conf. It leaves out any value that equals the operator's own."""
    own, threads, lines = operator.setting, operator.threads_per_child, []
    if setting.keep_alive != own.keep_alive:
        lines.append(f"KeepAliveTimeout {round(setting.keep_alive * 1000)}ms")
    if setting.workers != own.workers:
        lines.append(f"MaxRequestWorkers {setting.workers}")
    if pool.start != operator.pool.start:
        lines.append("# A reload starts the pool afresh, so it is sized to the traffic.")
        lines.append(f"StartServers {math.ceil(pool.start / threads)}")
    if pool.min_spare != operator.pool.min_spare:
        lines.append(f"MinSpareServers {pool.min_spare}")
    if pool.max_spare != operator.pool.max_spare:
        unit = "Servers" if operator.mpm == "prefork" else "Threads"
        lines.append(f"MaxSpare{unit} {pool.max_spare}")
    header = [
        "# Written by Trimtab, which overwrites any edit. To take it out, stop the sidecar and",
        "# run: trimtab sidecar apache --undo",
        f"# Without this file: keep-alive timeout {own.keep_alive:g} s, {own.workers} workers.",
    ]
    return "\n".join(
        [*header, mpm_condition(operator.mpm), *lines, "</IfModule>", flag_directives, ""]
    )
