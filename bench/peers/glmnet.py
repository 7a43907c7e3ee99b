"""R's glmnet, if Rscript is on the PATH and has it. R times the call itself."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from . import Timed

_SCRIPT = """
suppressMessages(library(glmnet))
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("y"); alphas <- read("alphas"); shape <- read("shape")
X <- if (file.exists("rows")) {
  sparseMatrix(i = read("rows"), p = read("starts"), x = read("X"), dims = shape, index1 = FALSE)
} else matrix(read("X"), shape[1])
times <- c()
while (sum(times) < 1) {
  start <- Sys.time()
  fit <- glmnet(X, y, lambda = alphas, intercept = FALSE, standardize = FALSE)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(c(min(times), as.vector(as.matrix(fit$beta))), "result")
"""


def lasso(data):
    check = ["Rscript", "-e", "library(glmnet)"]
    if not shutil.which("Rscript") or subprocess.run(check, capture_output=True).returncode:
        raise ImportError("glmnet")
    X = data.X
    arrays = {"y": data.y, "alphas": data.options["alphas"], "shape": X.shape, "X": X}
    if not isinstance(X, np.ndarray):
        arrays |= {"X": X.data, "rows": X.indices, "starts": X.indptr}
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            np.asarray(array, float).ravel("F").tofile(Path(folder, name))
        subprocess.run(["Rscript", "-e", _SCRIPT], cwd=folder, check=True)
        output = np.fromfile(Path(folder, "result"))
    yield lambda: Timed(output[0], output[1:].reshape(-1, X.shape[1]).T)
