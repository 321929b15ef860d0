"""ExifTool, as the judge of what is written to XMP and the author of what is read from it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")


def exiftool(*commands):
    """Each command is a list of arguments. One process runs them all."""
    lines = [line for command in commands for line in (*map(str, command), "-execute")]
    done = subprocess.run(
        ["exiftool", "-@", "-", "-common_args", "-overwrite_original", "-q"],
        input="\n".join(lines[:-1]),
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    return done.stdout


def fields(*files):
    """Each file's XMP and warnings, by its name. A keyword list is always a list."""
    found = json.loads(exiftool(["-json", "-struct", "-XMP:all", "-Warning", "-Error", *files]))
    return {Path(each.pop("SourceFile")).name: each for each in found}
