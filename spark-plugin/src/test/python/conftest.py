import os

import cluster
from pyspark import cloudpickle

# Or the JVM, and with it the workers, would inherit the jar's path.
os.environ.pop("PYTHONPATH", None)
cloudpickle.register_pickle_by_value(cluster)


def pytest_collection_modifyitems(items):
    for item in items:
        cloudpickle.register_pickle_by_value(item.module)
