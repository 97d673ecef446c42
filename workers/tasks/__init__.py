"""Celery's tasks. Importing this package registers them."""

from workers.tasks import live, sweep

__all__ = ["live", "sweep"]
