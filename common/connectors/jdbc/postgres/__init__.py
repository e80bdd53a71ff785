"""PostgreSQL, through psycopg. Each column of a batch travels as one array, so no Python runs for each row."""

from tailrace.common.connectors.jdbc.postgres.reading import Reading
from tailrace.common.connectors.jdbc.postgres.writing import Writing


class Postgres(Reading, Writing):
    pass
