"""Celery's tasks. Importing this package registers them."""

from workers.tasks import analyses, live, reports, sweep

__all__ = ["analyses", "live", "reports", "sweep"]
