"""Notices other people's unfinished edits, which a reload of ours would publish."""

import hashlib
import re

from sidecar.apache.config import Config
from sidecar.apache.owned import Owned

WILDCARD_INCLUDE = re.compile(rb'(?im)^\s*Include(?:Optional)?\s+"?([^"\s*?$]*)/[^/\s]*\*')


def unloaded_edits(config: Config, owned: Owned, loaded_at: int) -> list[str]:
    """The files that differ from what Apache loaded.

    At first only their times can tell. Once those have shown that nothing is pending, content
    is compared, so that an edit which is taken back no longer counts.
    """
    contents = {
        path: owned.without_include(path.read_bytes())
        for path in config.files
        if path != owned.file and path.is_file()
    }
    digests = {str(path): hashlib.sha256(data).hexdigest() for path, data in contents.items()}
    state = owned.state
    if state.digests_as_of == loaded_at:
        paths = sorted(digests | state.digests)
        return [path for path in paths if digests.get(path) != state.digests.get(path)]

    # A file that was removed shows only in its folder's time.
    folders = {
        config.server_root / folder.decode(errors="surrogateescape")
        for data in contents.values()
        for folder in WILDCARD_INCLUDE.findall(data)
    } - {config.pid_file.parent, owned.folder.parent}
    newer = [
        str(path)
        for path in [*contents, *sorted(folders)]
        if path.exists() and max(path.stat().st_mtime_ns, path.lstat().st_mtime_ns) > loaded_at
    ]
    if not newer:
        state.digests, state.digests_as_of = digests, loaded_at
        owned.save_state()
    return newer
