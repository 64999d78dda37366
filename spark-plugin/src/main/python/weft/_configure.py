"""Switches Weft on in a session that Python starts."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from weft import _spark
from weft._errors import NotRunningError, WeftError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_PLUGIN = "io.weft.spark.WeftPlugin"
_SHUFFLE_MANAGER = "io.weft.spark.WeftShuffleManager"


def configure(builder: SparkSession.Builder) -> SparkSession.Builder:
    """Has the builder add the plugin, and the jar for the installed PySpark.

    Jars and plugins from any other source stay, also those that are set later.
    """
    import pyspark
    from pyspark.sql import SparkSession

    if not isinstance(builder, SparkSession.Builder):
        raise TypeError(f"Expected SparkSession.builder, not {type(builder).__name__}")
    release = ".".join(pyspark.__version__.split(".")[:2])
    jar = _jar_for(release)
    own: Any = builder
    create = own.getOrCreate

    def get_or_create() -> Any:
        _prepare(own._options, jar, release)
        return create()

    own.getOrCreate = get_or_create
    return builder


def _jar_for(release: str) -> Path:
    package = Path(__file__).absolute().parent
    # Imported from a jar, the module's parent is that jar.
    jars = [package.parent] if package.parent.is_file() else package.glob("jars/*.jar")
    by_release = {jar.name.partition("_")[0]: jar for jar in jars}
    if f"weft-spark-{release}" not in by_release:
        raise WeftError(
            f"This installation of Weft has no jar for PySpark {release}. "
            f"It has: {', '.join(sorted(by_release)) or 'none'}"
        )
    return by_release[f"weft-spark-{release}"]


def _prepare(options: dict[str, Any], jar: Path, release: str) -> None:
    from pyspark import SparkConf, SparkContext

    if "spark.remote" in options or "SPARK_REMOTE" in os.environ:
        raise NotRunningError(_spark.CONNECT)
    context: Any = SparkContext._active_spark_context
    if context is not None:
        if _PLUGIN not in context.getConf().get("spark.plugins", ""):
            raise NotRunningError("A session is running without Weft. Stop it first")
        return
    # Only the JVM knows what spark-submit and spark-defaults.conf have set.
    SparkContext._ensure_initialized(conf=SparkConf().setAll(list(options.items())))
    settings = dict(SparkConf().getAll()) | options

    def add(key: str, entry: str, separator: str = ",") -> None:
        entries = str(settings.get(key) or "").split(separator)
        kept = filter(None, map(str.strip, [*entries, entry]))
        options[key] = separator.join(dict.fromkeys(kept))

    add("spark.plugins", _PLUGIN)
    if jar.name not in str(settings.get("spark.jars")):
        add("spark.jars", jar.as_uri())
    if release == "3.5":
        options["spark.shuffle.manager"] = settings.get(
            "spark.shuffle.manager", _SHUFFLE_MANAGER
        )
        add("spark.executor.extraClassPath", str(jar), os.pathsep)
    # As --jars would have, had it been given when the JVM started.
    java: Any = SparkContext._jvm
    loader = java.java.lang.Thread.currentThread().getContextClassLoader()
    loader.addURL(java.java.io.File(str(jar)).toURI().toURL())
