"""Long columns of Arrow text as whole numbers, on all threads."""

from typing import Any

import numpy as np
lazy import pyarrow as pa

from .._kernels.text import match_texts, text_keys
from .._machine import by_pieces
from .._typing import Array
from .numbering import numbered
from .table import frozen


def _buffers(text: Any) -> tuple[Array, Array]:
    """The offsets and the bytes of one array."""
    _, offsets, data = text.buffers()
    kind = np.int64 if pa.types.is_large_string(text.type) else np.int32
    bounds = np.frombuffer(offsets, kind)[text.offset : text.offset + len(text) + 1]
    data = np.frombuffer(data or b"", np.uint8)
    data = data if len(data) >= 8 else np.pad(data, (0, 8))  # kernels read whole words
    return frozen(bounds.astype(np.int64, copy=False)), frozen(data)


def arrow_text_keys(text: Any, threads: int) -> Array:
    """For a chunked array: a key for each row that tells texts apart. That of a null is any."""
    keys = np.empty(len(text), np.int64)

    def chunks(own: slice) -> list[tuple[tuple[Array, Array], slice]]:
        found = [chunk for chunk in text[own].chunks if len(chunk)]
        edges = np.cumsum([own.start, *map(len, found)]).tolist()
        return [(_buffers(x), slice(*edges[k : k + 2])) for k, x in enumerate(found)]

    def fill(own: slice) -> bool:
        return min(text_keys(*buffers, keys[rows]) for buffers, rows in chunks(own))

    if all(by_pieces(fill, len(keys), threads)):
        return keys
    labels = numbered(keys, threads)
    known = _buffers(text.take(labels.firsts()).combine_chunks())

    def check(own: slice) -> bool:
        return all(
            match_texts(*buffers, labels.codes[rows], *known) for buffers, rows in chunks(own)
        )

    if all(by_pieces(check, len(keys), threads)):
        return labels.codes
    return text.combine_chunks().dictionary_encode().indices.fill_null(0).to_numpy()
