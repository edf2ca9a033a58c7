"""What all kernels share: arguments, threads, the cache, the choice of device and of vector width."""

import multiprocessing
import platform
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mfsr import kernels
from mfsr.kernels import threads
from mfsr.kernels.device import select_device, why_no_cuda

from ..conftest import ROOT

MOTION = np.array([[[1.9, 0.2, 0.3], [-0.1, 2.1, 1]]])
BLUR = "import numpy as np; from mfsr import kernels; from mfsr.kernels import jit\n" + (
    "with jit.announce_compilation(lambda: print('compiling')): print(kernels.gaussian_blur(np.eye(9), 1)[0, 0])"
)


def round_trip(seed):
    image = np.random.default_rng(seed).random((700, 600), np.float32)
    return kernels.warp_adjoint(kernels.warp(kernels.gaussian_blur(image, 1), MOTION, (350, 300)), MOTION, image.shape)


def test_integers_views_and_read_only_arrays_are_taken(rng):
    image = rng.integers(0, 255, (20, 30)).astype(">u2")
    expected = kernels.gaussian_blur(np.float32(image), 1)
    frozen = np.float32(image)
    frozen.flags.writeable = False
    for same in (image, image.tolist(), np.asfortranarray(image), image.repeat(2, axis=1)[:, ::2], frozen):
        np.testing.assert_array_equal(kernels.gaussian_blur(same, 1), expected)
    assert kernels.gaussian_blur(np.empty((0, 4, 4)), 1).shape == (0, 4, 4)


def test_out_is_used_or_refused():
    memory = np.ones((9, 8), np.float32)
    image, out = memory[:8], np.empty((8, 8), np.float32)
    assert kernels.gaussian_blur(image, 1, out=out) is out
    for bad, message in (
        (out[1:], "shape"),
        (np.float64(out), "float32"),
        (out.T, "contiguous"),
        (memory[1:], "overlaps"),
    ):
        with pytest.raises(ValueError, match=message):
            kernels.gaussian_blur(image, 1, out=bad)
    with pytest.raises(ValueError, match="real numbers"):
        kernels.gaussian_blur(image * 1j, 1)


@pytest.mark.parametrize("count", [1, 3, 7])
def test_any_number_of_threads_gives_the_same(monkeypatch, count):
    expected = round_trip(0)
    monkeypatch.setattr(threads, "THREADS", count)
    monkeypatch.setattr(threads, "_jobs", None)
    np.testing.assert_allclose(round_trip(0), expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_calls_from_threads_and_forked_processes():
    expected = [round_trip(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(round_trip, range(4))), expected)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        np.testing.assert_array_equal(pool.map_async(round_trip, range(4)).get(60), expected)


def test_the_cache_serves_until_a_helper_changes(python, tmp_path):
    shutil.copytree(ROOT / "mfsr", tmp_path / "mfsr", ignore=shutil.ignore_patterns("__pycache__"))

    def run():
        return python(
            "-c", f"import sys; sys.path.insert(0, {str(tmp_path)!r})\n{BLUR}", MFSR_CACHE_DIR=tmp_path / "cache"
        ).split()

    first = run()
    assert first == ["compiling", *run()]
    helper = tmp_path / "mfsr/kernels/boundary.py"
    helper.write_text(helper.read_text().replace("index < 0 if wrap else", "index < 0 if not wrap else"))
    assert run()[1] != first[1]


def test_an_unwritable_cache_only_costs_time(python, tmp_path):
    (tmp_path / "file").touch()
    assert python("-c", BLUR, MFSR_CACHE_DIR=tmp_path / "file" / "cache").startswith("compiling")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(("name", "features"), [("haswell", "+avx,+avx2,+fma"), ("nehalem", "+sse4.2")])
def test_narrower_vectors_give_the_same(python, name, features):
    files = [f"tests/kernels/test_{part}.py" for part in ("warp", "blur", "pointwise", "estimation")]
    python("-m", "pytest", "-q", "-k", "not float64", *files, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features)


def test_importing_is_light(python):
    heavy = "[name for name in ('numba', 'scipy', 'cupy') if name in sys.modules]"
    assert python("-c", f"import sys, mfsr; print({heavy})").strip() == "[]"


@pytest.mark.skipif(why_no_cuda() is None, reason="there is a GPU")
def test_with_no_gpu_cuda_is_refused_with_the_reason():
    assert select_device("auto").name == "cpu"
    with pytest.raises(ValueError, match=r"device 'cuda' cannot be used: .+"):
        select_device("cuda")


def test_a_broken_driver_means_the_cpu(python, tmp_path):
    pytest.importorskip("numba_cuda")
    (tmp_path / "cupy.py").write_text("raise OSError('libcuda.so.1: cannot open shared object file')")
    code = "from mfsr.kernels.device import *; print(select_device().name, why_no_cuda())"
    assert python("-c", code, PYTHONPATH=tmp_path).startswith("cpu a trial kernel failed with OSError: libcuda")
