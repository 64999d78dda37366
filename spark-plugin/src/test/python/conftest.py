import os

import cluster
import stand_in
import teams
from pyspark import cloudpickle

# Or the JVM, and with it the workers, would inherit the jar's path.
os.environ.pop("PYTHONPATH", None)
for helper in (cluster, stand_in, teams):
    cloudpickle.register_pickle_by_value(helper)


def pytest_collection_modifyitems(items):
    for item in items:
        cloudpickle.register_pickle_by_value(item.module)
