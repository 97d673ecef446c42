"""Celery's tasks. A worker imports every module here, which registers them."""
