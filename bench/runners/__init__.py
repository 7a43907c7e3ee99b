"""Ways to run a peer: in this environment, in one of its own, or in R. Each kind has:

- `start(job)`, which gives a status and the (name, ladder) of each of the peer's settings;
- `load(data, judge)`, for each problem, and with None for both to drop it;
- `run(name, fastest, limit)`, which gives a status and the setting's (seconds, digits);
- `close()`.
"""

from ..provenance import R_PACKAGES, own_interpreter
from .local import Local
from .r import R
from .remote import Remote


def runner_for(peer):
    if peer.title in R_PACKAGES:
        return R(peer)
    return Remote(peer) if own_interpreter(peer.title) else Local(peer)
