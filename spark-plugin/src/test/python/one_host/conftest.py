import cluster
import pytest


@pytest.fixture(scope="package")
def spark(tmp_path_factory):
    settings = {
        "spark.weft.heap.size": "1200m",
        # With the C2 compiler, as in production.
        "spark.executor.extraJavaOptions": "-XX:+UseSerialGC",
    }
    with cluster.application(tmp_path_factory.mktemp("spark"), settings) as session:
        yield session


@pytest.fixture(scope="module", autouse=True)
def nothing_leaks(spark):
    yield
    cluster.assert_nothing_is_held(spark)
