"""`Reader` as servers use it: from threads, in forked children, and installed read-only."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import a3net
from a3net.model_io import model_files
from tests.tiny import PLUS, tiny_model

SERVER = """
import multiprocessing, sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch
import numba, torch
import a3net.nn.kernels
with patch("sys.platform", sys.argv[1]):
    import a3net.nn.kernels.cpu.compiling
from a3net import Reader
from a3net.text.segmentation import segment
from tests.tiny import ALPHABET, PLUS, tiny_model

reader = Reader(tiny_model(**PLUS))
passages = [ALPHABET[i:] * 20 for i in range(8)]

def work(i):
    torch.ones(1 << 20).exp().sum()  # large enough for torch to use its threads
    answers = reader.answer("天地谁", passages[i % 8:], top_k=3)
    return [(a.text, a.passage, a.start, round(a.score, 5)) for a in answers]

def in_a_child(function):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function).get(timeout=300)

def in_threads():
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(work, range(8)))

def one_by_one():
    return [work(i) for i in range(8)]

segment("天")  # loads the dictionary once for all
torch.set_num_threads(2)
torch.ones(1 << 20).exp().sum()
before_any_use = in_a_child(one_by_one)
together, alone = in_threads(), one_by_one()
assert all(alone) and before_any_use == together == alone
assert in_a_child(one_by_one) == in_a_child(in_threads) == alone
assert torch.get_num_threads() == 2 and numba.threading_layer() == sys.argv[2]
assert ("numba.np.ufunc.omppool" in sys.modules) == (sys.argv[2] == "omp")
"""
NUMPY_SERVER = """
import multiprocessing, sys
from concurrent.futures import ThreadPoolExecutor
from a3net import Reader

reader = Reader.load(sys.argv[1])

def work(i):
    passage = "中国人民大学的研究生在北京出生。天地玄黄，宇宙洪荒。"[i:] * 20
    answers = reader.answer("谁在北京", passage, top_k=3)
    return [(a.text, a.start, round(a.score, 5)) for a in answers]

sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(4) as pool:  # while the segmenter's tables are still filling
    together = list(pool.map(work, range(8)))
with multiprocessing.get_context("fork").Pool(1) as pool:
    forked = pool.map_async(work, range(8)).get(timeout=300)
assert all(together) and together == forked == list(map(work, range(8)))
assert "torch" not in sys.modules
"""
ROOT = Path(a3net.__file__).parents[1]


def run(script, *arguments, folder, **environment):
    ended = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.parametrize(("platform", "layer"), [("linux", "omp"), ("darwin", "workqueue")])
@pytest.mark.long
def test_threads_and_forked_children_give_the_same_answers(platform, layer):
    """On a Mac, Numba must load no OpenMP of its own."""
    order = {"NUMBA_THREADING_LAYER_PRIORITY": "omp tbb workqueue"}
    run(SERVER, platform, layer, folder=ROOT, NUMBA_NUM_THREADS="2", **order)


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
def test_the_numpy_reader_works_in_threads_and_forked_children(tmp_path):
    for name, content in model_files(tiny_model(**PLUS)).items():
        (tmp_path / name).write_bytes(content)
    run(NUMPY_SERVER, str(tmp_path), folder=ROOT, OPENBLAS_NUM_THREADS="2")


@pytest.mark.long
def test_the_kernels_work_where_no_cache_can_be_written(tmp_path):
    shutil.copytree(ROOT / "a3net", tmp_path / "a3net", ignore=shutil.ignore_patterns("__pyc*"))
    # A file in a folder's place stops root too, whom permissions would not.
    for blocked in tmp_path / "home", tmp_path / "a3net/nn/kernels/cpu/__pycache__":
        blocked.touch()
    script = (
        "import os, numpy as np; from a3net.nn.kernels.cpu import loops, vector_math as vectors\n"
        "assert loops.__file__.startswith(os.getcwd())\n"
        "ones = np.ones(5, np.float32); vectors.clear(ones); assert not ones.any()"
    )
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    run(script, folder=tmp_path, **homes)
    assert not list(tmp_path.rglob("*.nbi"))
