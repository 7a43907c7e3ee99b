"""Run a peer whose requirements clash with ours, and which lives in .venv-<peer>.

A server there holds a `Local` runner for the whole race, so its imports are paid once.
"""

import os
import pickle
import subprocess
import sys
import warnings

import numpy as np

from ..jobs import JOBS
from ..peers import PEERS
from ..provenance import ROOT, own_interpreter
from .local import Local


class _Pickler(pickle.Pickler):
    """Sets arrays aside, since NumPy 1 cannot read the pickles of NumPy 2."""

    def __init__(self, stream):
        super().__init__(stream)
        self.arrays = []

    def persistent_id(self, value):
        if isinstance(value, np.ndarray):
            order = "F" if np.isfortran(value) else "C"
            self.arrays.append(value.ravel(order))
            return value.shape, value.dtype.str, order
        return None


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream):
        super().__init__(stream)
        self.arrays = []

    def persistent_load(self, description):
        array = np.empty(*description)
        self.arrays.append(array.ravel(description[2]))
        return array


def _send(stream, message):
    pickler = _Pickler(stream)
    pickler.dump(message)
    for array in pickler.arrays:
        stream.write(array.data)
    stream.flush()


def _receive(stream):
    unpickler = _Unpickler(stream)
    message = unpickler.load()
    for array in unpickler.arrays:
        stream.readinto(array.data)
    return message


class Remote:
    def __init__(self, peer):
        self.peer, self.server = peer, None

    def _ask(self, *request):
        if self.server is None:
            script = f"from {__name__} import serve; serve({self.peer.title!r})"
            command = [own_interpreter(self.peer.title), "-c", script]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.server = subprocess.Popen(command, cwd=ROOT, **pipes)
        _send(self.server.stdin, request)
        return _receive(self.server.stdout)

    def start(self, job):
        return self._ask("start", job.name)

    def load(self, data, judge):
        self.judge = judge
        self._ask("load", data, None)

    def run(self, name, fastest, limit):
        status, outcome = self._ask("run", name, fastest, limit)
        return status, (outcome[0], self.judge(outcome[1])) if status == "finished" else outcome

    def close(self):
        if self.server:
            self.server.stdin.close()
            self.server.wait()


def serve(title):
    warnings.simplefilter("ignore")
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(sys.stderr.fileno(), 1)  # what the peer prints must not get among the replies
    runner = Local(PEERS[title])
    while requests.peek(1):
        method, *arguments = _receive(requests)
        arguments = [JOBS[arguments[0]]] if method == "start" else arguments
        _send(replies, getattr(runner, method)(*arguments))
