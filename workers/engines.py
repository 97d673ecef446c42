"""The engine that this worker passes to the clustering code."""

from functools import cache

from django.conf import settings

from clustering.engine import Engine, LocalEngine


@cache
def get_engine(purpose: str) -> Engine:
    """`purpose` (live or analyses) names the Spark application, which lives as long as we do."""
    if settings.ENGINE == "local":
        return LocalEngine()
    from workers.spark import SparkEngine  # pyspark is optional

    return SparkEngine(f"gridclust {purpose}")
