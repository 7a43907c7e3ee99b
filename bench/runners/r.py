"""Run a package in R, if Rscript is on the PATH and has it. R times the calls itself.

Each package has one R process for the whole race. That forks for each setting, and the fork is
what gets stopped.
"""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from .. import rules, timing
from ..provenance import version

# As `timing.reserve_memory` does for the other peers: what is freed is kept, and so stays warm.
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


def as_code(value, files):
    """R's code for a value, whose arrays are written to `files`. None unless it is numeric."""
    if isinstance(value, dict):
        codes = {name: as_code(own, files) for name, own in value.items()}
        return f"list({', '.join(f'`{name}` = {code}' for name, code in codes.items() if code)})"
    if sparse.issparse(value):
        X = value.tocsc()
        parts = as_code({"i": X.indices, "p": X.indptr, "x": X.data, "dims": X.shape}, files)
        return f"do.call(Matrix::sparseMatrix, c({parts}, index1 = FALSE))"
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        return None
    file, shape = next(files), f"c{array.shape}" if array.ndim > 1 else "NULL"
    array.astype(float, copy=False).ravel("F").tofile(file)
    return f'read_array("{file.name}", {shape})'


class R:
    def __init__(self, peer):
        self.peer, self.server = peer, None

    def _ask(self, code):
        self.server.stdin.write(code + "\n")
        self.server.stdin.flush()
        return self.server.stdout.readline().strip()

    def start(self, job):
        self.settings = self.peer.settings(job, job.miniature())
        if not self.settings:
            return "finished", []
        if self.server is None:
            if not version(self.peer.title):
                return "missing", f"needs Rscript with {self.peer.title}"
            self.folder = Path(tempfile.mkdtemp())
            command = ["Rscript", Path(__file__).with_name("server.R"), *self.peer.libraries]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.server = subprocess.Popen(
                command, cwd=self.folder, env=os.environ | _KEEP_MEMORY, text=True, **pipes
            )
        self._send("miniature", job.miniature())
        return "finished", [(each.name, each.ladder) for each in self.settings.values()]

    def _send(self, name, data):
        files = (self.folder / f"array{k}" for k in itertools.count())
        code = as_code(data.options | {"X": data.X, "y": data.y}, files)
        self._ask(f'{name} <- {code}; invisible(gc()); say("read")')

    def load(self, data, judge):
        self.judge = judge
        if data is None:
            self._ask('problem <- NULL; invisible(gc()); say("dropped")')
        else:
            self._send("problem", data)

    def run(self, name, fastest, limit):
        first, result = self.folder / "first", self.folder / "result"
        first.unlink(missing_ok=True)
        result.unlink(missing_ok=True)
        code = self.settings[name].call
        quoted = ", ".join(f"quote({{{x}}})" for x in (code.fit, code.prepare, code.numbers))
        worth_repeating = min(timing.LONG, max(rules.MARGIN * fastest, timing.BRIEF))
        answer = self._ask(f"in_child({quoted}, {worth_repeating}, {timing.BUDGET})")
        stopped = False
        if answer != "done":
            if stopped := timing.outlasts(int(answer), limit, first.exists):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(answer), signal.SIGKILL)
            self.server.stdout.readline()
        if stopped:
            return "stopped", None
        if not result.exists():
            return "failed", f"R gave no result for {code.fit}"
        output = np.fromfile(result)
        return "finished", (float(output[0]), self.judge(code.read(output[1:])))

    def close(self):
        if self.server:
            self.server.stdin.close()
            self.server.wait()
            shutil.rmtree(self.folder)
