import importlib
import sys

import pipeline
from pipeline.cluster.session import ray_session
from pipeline.storage import Location


def test_workers_import_nothing_from_the_current_folder(tmp_path, monkeypatch):
    names = "a3net", "pipeline", "jobs", "colorsys"
    for name in names:
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported the wrong file')")
    monkeypatch.setenv("PYTHONPATH", pipeline.__path__[0].removesuffix("pipeline"))
    monkeypatch.setattr("sys.path", [path for path in sys.path if path])
    monkeypatch.chdir(tmp_path)

    def files():
        return [importlib.import_module(name).__file__ for name in names]

    with ray_session(Location(tmp_path)):
        import ray

        assert ray.get(ray.remote(max_retries=0)(files).remote()) == files()
