"""Celery's tasks. Importing this package registers them."""

from workers.tasks import live, reports, sweep

__all__ = ["live", "reports", "sweep"]
