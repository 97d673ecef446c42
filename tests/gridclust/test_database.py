import psycopg
import pytest
from django.db import connection


@pytest.mark.django_db(transaction=True)
def test_the_first_query_works_after_every_pooled_connection_has_died():
    connection.close()
    pooled = [connection.pool.getconn() for _ in range(8)]
    backends = [each.info.backend_pid for each in pooled]
    for each in pooled:
        connection.pool.putconn(each)
    with psycopg.connect(**connection.get_connection_params()) as other:
        other.execute("SELECT pg_terminate_backend(pid, 5000) FROM unnest(%s) pid", [backends])

    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        assert cursor.fetchone()[0] not in backends
