"""The asv suites: time and peak memory of every job."""

import tracemalloc
import warnings

from .jobs import JOBS
from .peers import PEERS
from .rules import OURS


class Jobs:
    params = (list(JOBS),)
    param_names = ("job",)
    timeout = 300

    def setup(self, name):
        warnings.simplefilter("ignore")
        job = JOBS[name]
        try:
            self.call = next(iter(PEERS[OURS].settings(job, job.problem()).values())).call
            self.call()  # compiles
        except AttributeError as error:  # a commit from before the feature: asv skips the job
            raise NotImplementedError from error

    def time_job(self, name):
        self.call()

    def peakmem_job(self, name):
        self.call()

    def track_extra_memory(self, name):
        """What the call itself allocates. The process's peak is often that of making the data."""
        tracemalloc.start()
        self.call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    track_extra_memory.unit = "bytes"
