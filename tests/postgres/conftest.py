import itertools

import pytest
from postgres_server import PostgresDatabase, PostgresServer

DATABASE_NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def server():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def database(server):
    name = f"shop{next(DATABASE_NUMBERS)}"
    PostgresDatabase(server.format_url("postgres")).execute(f"CREATE DATABASE {name}")
    return PostgresDatabase(server.format_url(name))
