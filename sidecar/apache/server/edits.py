"""Finds edits that Apache has not loaded, and that a reload by the sidecar would publish."""

import hashlib
import os
import re
from pathlib import Path

from sidecar.apache.server.config import Config
from sidecar.apache.server.managed_config import ManagedConfig

WILDCARD_INCLUDE = re.compile(rb'(?im)^\s*Include(?:Optional)?\s+"?([^"\s*?$]*)/[^/\s]*\*')


def unloaded_edits(config: Config, managed: ManagedConfig, loaded_at: int) -> list[str]:
    """Return the config files, certificates and keys that differ from what Apache loaded.

    At first only their times can tell. Once those have shown that nothing is pending, content is
    compared, so that an edit which is taken back no longer counts.
    """
    tls_files = [
        config.server_root / d.value for d in config.directives if re.fullmatch("ssl.*file", d.name)
    ]
    contents = {
        path: managed.without_include(path.read_bytes())
        for path in dict.fromkeys([*config.files, *tls_files])
        if path != managed.file and path.is_file()
    }
    digests = {str(path): hashlib.sha256(data).hexdigest() for path, data in contents.items()}
    state = managed.state
    if state.digests_as_of == loaded_at:
        paths = sorted(digests | state.digests)
        return [path for path in paths if digests.get(path) != state.digests.get(path)]

    # A file that was removed shows only in its folder's time.
    folders = {
        config.server_root / os.fsdecode(folder)
        for data in contents.values()
        for folder in WILDCARD_INCLUDE.findall(data)
    } - {config.pid_file.parent, managed.folder.parent, managed.folder}

    def changed_at(path: Path) -> int:
        # Copying can keep a file's mtime, but not its ctime. The sidecar's own rewrite of the
        # main config does the same, so there the older of the two counts.
        if path.samefile(managed.main):
            return min(path.stat().st_mtime_ns, path.stat().st_ctime_ns)
        return max(path.stat().st_ctime_ns, path.lstat().st_ctime_ns)

    paths_now = [path for path in [*contents, *sorted(folders)] if path.exists()]
    newer = [str(path) for path in paths_now if changed_at(path) > loaded_at]
    if not newer:
        state.digests, state.digests_as_of = digests, loaded_at
        managed.save_state()
    return newer
