"""The disk cache and the compile targets, each in processes of its own."""

import platform
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from llvmlite import binding

from ..conftest import ROOT

FIT = """
import numpy as np, fastreg as fr
from numba.core import event
X = np.random.default_rng(0).standard_normal((5000, 40)).astype("{dtype}")
y = X @ np.arange(40) + 1
with event.install_recorder("numba:run_pass") as passes:
    model = fr.LinearRegression().fit(X, y)
    assert abs(model.predict(X) - y).max() < 1e-9
print(len(passes.buffer) > 0)
"""
READ = """
import numpy as np
from fastreg._data.table import Table
print(Table([np.full((1, 1), 2**32, np.int64)], 1).read(0, 1).item())
"""


@pytest.fixture
def package(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "fastreg", tmp_path / "fastreg", ignore=ignored)


def test_processes_share_the_cache_and_then_compile_nothing(run_python, tmp_path):
    def fit(dtype):
        return run_python(FIT.format(dtype=dtype), NUMBA_CACHE_DIR=str(tmp_path))

    with ThreadPoolExecutor() as pool:
        assert "True" in list(pool.map(fit, ["f4", "i2"]))
    assert [fit("f4"), fit("i2")] == ["False", "False"]


def test_a_change_to_a_callee_in_another_file_is_seen(run_python, package):
    assert float(run_python(READ, package.parent)) == 2**32
    source = package / "_kernels" / "extended.py"
    source.write_text(source.read_text().replace("total = high + low", "total = high = 2.0 * high"))
    assert float(run_python(READ, package.parent)) != 2**32


def test_damaged_cache_files_are_ignored(run_python, tmp_path):
    run_python(READ, NUMBA_CACHE_DIR=str(tmp_path))
    files = list(tmp_path.rglob("*.nbc"))
    assert files
    for file in files:
        file.write_bytes(file.read_bytes()[:100])
    assert float(run_python(READ, NUMBA_CACHE_DIR=str(tmp_path))) == 2**32


def test_works_with_nowhere_to_write(run_python, package):
    # Permissions do not stop root, but a file in a folder's place does.
    (blocker := package / "_kernels" / "__pycache__").write_text("")
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocker / "home"))
    assert float(run_python(READ, package.parent, **homes)) == 2**32
    assert not list(package.parent.rglob("*.nbc"))


@pytest.mark.parametrize(
    ("cpu", "features", "lanes"), [("generic", "", 2), ("haswell", "+avx,+avx2,+fma", 4)]
)
def test_kernels_are_right_on_other_cpus(run_python, tmp_path, cpu, features, lanes):
    if features and not binding.get_host_cpu_features().get("avx2"):
        pytest.skip("this CPU cannot run AVX2")
    script = f"""
        import pytest
        from fastreg._kernels import simd
        assert simd.LANES == {lanes}
        names = "gram", "pack", "cholesky", "likelihood", "resampling"
        files = ["tests/kernels/test_" + name + ".py" for name in names]
        files += ["tests/models/test_predict.py", "tests/batch"]
        chosen = (
            "exact_arithmetic or f8 or i8 or reproduce or many_targets or 203-9 or elementary or "
            "probabilities or test_resampling or any_width or 12-False-6.5"
        )
        assert pytest.main(["-q", "-k", chosen, *files]) == 0
    """
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    assert "passed" in run_python(script, NUMBA_CACHE_DIR=str(tmp_path), **target)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="simulates the shapes from x86-64")
@pytest.mark.parametrize("lanes", [2, 8], ids=["NEON", "AVX-512"])
def test_tile_shapes_of_other_cpus_are_right(run_python, package, lanes):
    source = package / "_kernels" / "simd.py"
    shapes = f"LANES, REGISTERS = {lanes}, 32\n_DOUBLE = "
    source.write_text(source.read_text().replace("\n_DOUBLE = ", "\n" + shapes, 1))
    script = f"from fastreg._kernels import gram\nassert gram.LANES == {lanes}"
    assert run_python(script + FIT.format(dtype="f8"), package.parent) == "True"
