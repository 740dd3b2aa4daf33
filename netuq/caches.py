"""Where netuq keeps compiled code and other things that may be deleted at any time."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """`NETUQ_CACHE_DIR`, or the user's cache folder."""
    import platformdirs

    return Path(os.environ.get("NETUQ_CACHE_DIR") or platformdirs.user_cache_path("netuq"))
