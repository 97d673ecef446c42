"""Django's Postgres backend, made to recover at once when Postgres restarts."""

from typing import Any

import psycopg
from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> psycopg.Connection:
        """Take a working connection from the pool, and drop them all if one has died.

        CONN_HEALTH_CHECKS drops them singly and doubles a pause between each, so after a restart
        a full pool would fail requests for a minute.
        """
        connection = super().get_new_connection(conn_params)
        if not self.pool:
            return connection
        try:
            self.pool.check_connection(connection)
        except psycopg.OperationalError:
            self.pool.putconn(connection)
            self.pool.drain()
            return super().get_new_connection(conn_params)
        return connection
