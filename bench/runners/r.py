"""Run glmnet in R, if Rscript is on the PATH and has it. R times the calls itself.

One R process serves the whole race. It forks for each setting, and the fork is what gets stopped.
"""

import contextlib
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
            if not version("glmnet"):
                return "missing", "needs Rscript with glmnet"
            self.folder = Path(tempfile.mkdtemp())
            command = ["Rscript", Path(__file__).with_name("server.R")]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.server = subprocess.Popen(command, cwd=self.folder, text=True, **pipes)
        self._send("miniature", job.miniature())
        return "finished", [(each.name, each.ladder) for each in self.settings.values()]

    def _send(self, name, data):
        X = data.X
        arrays = {"y": data.y, "alphas": data.options.get("alphas", []), "shape": X.shape, "X": X}
        arrays |= {"C": data.options.get("C", 1), "rows": [], "starts": []}
        if sparse.issparse(X):
            arrays |= {"X": X.data, "rows": X.indices, "starts": X.indptr}
        for file, array in arrays.items():
            np.asarray(array, float).ravel("F").tofile(self.folder / file)
        self._ask(f'{name} <- read_problem(); invisible(gc()); say("read")')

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
        expression, read = self.settings[name].call
        worth_repeating = min(timing.LONG, max(rules.MARGIN * fastest, timing.BRIEF))
        answer = self._ask(f"in_child(quote({expression}), {worth_repeating}, {timing.BUDGET})")
        stopped = False
        if answer != "done":
            if stopped := timing.outlasts(int(answer), limit, first.exists):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(answer), signal.SIGKILL)
            self.server.stdout.readline()
        if stopped:
            return "stopped", None
        if not result.exists():
            return "failed", f"R gave no result for {expression}"
        output = np.fromfile(result)
        return "finished", (float(output[0]), self.judge(read(output[1:])))

    def close(self):
        if self.server:
            self.server.stdin.close()
            self.server.wait()
            shutil.rmtree(self.folder)
