import duckdb
import pytest
from engine_suite import *  # noqa: F403


@pytest.fixture
def lazy():
    with duckdb.connect() as connection:
        yield connection.from_df
