"""Reads a PEtab problem of either version."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from netuq.errors import InputError, located
from netuq.formats.petab.tables import Petab
from netuq.formats.petab.version1 import read_version_1


def read_petab(path: Path, config: Mapping[str, Any]) -> Petab:
    """The problem of a YAML file, whose content is `config`."""
    # YAML's aliases can make a small file a huge value, so no container is written out whole.
    version = reprlib.repr(config["format_version"]).strip("'")
    major = version.split(".")[0]
    with located(path):
        if major not in ("1", "2"):
            raise InputError(f"This is PEtab version {version}, and netuq reads the versions 1 and 2.")
        if extensions := config.get("extensions"):
            raise InputError(f"netuq does not know these PEtab extensions: {reprlib.repr(extensions)}.")
    if major == "1":
        return read_version_1(path, config)
    from netuq.formats.petab.version2 import read_version_2

    return read_version_2(path, config)
