"""Workspaces as versions 0.1 and 0.2 stored them. tests/test_released_formats.py describes each."""

import shutil
from pathlib import Path

from pipeline.storage import Location


def unpack(name, folder):
    shutil.unpack_archive(Path(__file__).with_name(f"{name}.zip"), folder)
    return Location(folder)
