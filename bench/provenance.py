"""What a result was measured on: the commit, the machine and the peers' versions."""

import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
# What the benchmarks write themselves is left out, or a run would find its own tree dirty.
_MEASURED = ["fastreg", "bench", "pyproject.toml", ":!bench/results.json", ":!bench/sweep.json"]
R_PACKAGES = ("glmnet", "quantreg", "MASS", "fixest")
_VERSION = "import sys, importlib.metadata as m; print(m.version(sys.argv[1]))"


def _output(*command):
    """What the command prints, or None if it fails."""
    try:
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    except FileNotFoundError:
        return None
    return None if done.returncode else done.stdout.strip()


def own_interpreter(peer):
    """A peer whose requirements clash with ours lives in .venv-<peer>."""
    path = ROOT / f".venv-{peer.replace('-', '_')}" / "bin" / "python"
    return path if path.exists() else None


@cache
def version(library):
    """None if it is not installed."""
    if library in R_PACKAGES:
        return _output("Rscript", "-e", f'cat(format(packageVersion("{library}")))')
    return _output(own_interpreter(library) or sys.executable, "-c", _VERSION, library)


@cache
def machine():
    import joblib
    from cpuinfo import get_cpu_info
    from llvmlite import binding

    cpu = get_cpu_info()
    vectors = next((name for name in ("avx512f", "avx2", "asimd") if name in cpu["flags"]), "")
    model = f"{cpu.get('brand_raw', cpu['arch'])} ({binding.get_host_cpu_name()}, {vectors})"
    return f"{joblib.cpu_count()} cores of {model}"


def provenance(peers):
    libraries = dict.fromkeys(["NumPy", "SciPy", "Numba", *peers])
    libraries.pop("fastreg", None)  # the commit says more
    return {
        "commit": _output("git", "rev-parse", "--short=12", "HEAD"),
        "dirty": _output("git", "status", "--porcelain", "--", *_MEASURED) != "",
        "machine": machine(),
        "versions": {"Python": sys.version.split()[0]}
        | {name: version(name) for name in libraries},
    }
