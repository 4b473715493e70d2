"""In local mode, on loopback. It needs Java 17 or later."""

import sys

import pyarrow as pa
import pytest
from engine_suite import *  # noqa: F403
from pyspark.sql import SparkSession


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)  # the workers need pyarrow
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture
def lazy(spark):
    def as_arrow(column):
        """Floats keep their nan, which Spark does not take for a blank."""
        return pa.array(column.to_numpy()) if column.dtype == float else pa.array(column)

    return lambda table: spark.createDataFrame(pa.table({name: as_arrow(table[name]) for name in table})).repartition(3)
