import importlib
import pkgutil

import pytest

import benchmarks


@pytest.mark.parametrize("name", [each.name for each in pkgutil.iter_modules(benchmarks.__path__)])
def test_every_benchmark_imports(name):
    """Most are too slow for the suite, and would break unseen when a name that they use moves."""
    importlib.import_module(f"benchmarks.{name}")
