"""Flit's build back end, with the runtime jars added to the wheel.

Maven builds them all, unless WEFT_JARS names, with commas, the jars to take.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from flit_core import buildapi

build_editable = buildapi.build_editable

_HERE = Path(__file__).absolute().parent


def build_wheel(wheel_directory: str, *arguments: Any, **named: Any) -> str:
    jars = _jars()
    wheels = os.path.abspath(wheel_directory)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copytree(_HERE, Path(folder, "project")))
        (copy / "weft/jars").mkdir()
        for jar in jars:
            shutil.copy(jar, copy / "weft/jars")
        os.chdir(copy)
        try:
            return str(buildapi.build_wheel(wheels, *arguments, **named))
        finally:
            os.chdir(_HERE)


def _find(name: str) -> Path:
    """From where pip was run, or else from the source's folder, in which it runs this."""
    pips = Path(f"/proc/{os.getppid()}/cwd")
    start = pips.resolve() if pips.exists() else Path(os.environ.get("PWD", "."))
    places = [start / name, Path(name).absolute()]
    for place in places:
        if place.is_file():
            return place.absolute()
    tried = " or ".join(dict.fromkeys(map(str, places)))
    raise SystemExit(f"WEFT_JARS names {name}, but there is no file {tried}")


def _jars() -> list[Path]:
    if "WEFT_JARS" in os.environ:
        return [_find(name) for name in os.environ["WEFT_JARS"].split(",") if name]
    maven = shutil.which("mvn")
    if maven is None:
        raise SystemExit("Building Weft's jars needs Maven and JDK 17 on the PATH")
    plugin = _HERE.parents[2]
    root = plugin.parent
    modules = [plugin, *plugin.glob("versions/[0-9]*")]
    names = ",".join(str(module.relative_to(root)) for module in modules)
    options = ["--batch-mode", "--quiet", "-DskipTests", "--also-make"]
    subprocess.check_call([maven, *options, f"--projects={names}", "package"], cwd=root)
    return [jar for each in modules for jar in each.glob("target/weft-*[0-9].jar")]
