from importlib import import_module

from django.apps import AppConfig


class GridclustConfig(AppConfig):
    name = "gridclust"

    def ready(self) -> None:
        import_module("gridclust.celery")  # So that any process can queue a task.
