"""Several hosts under `jax.distributed`: each plays its share of the batches, and all get all."""

import hashlib
import io
import json
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from jaxbandit.storage.progress import read_bundle, write_bundle
from jaxbandit.study.batches import Batch
from jaxbandit.study.playing import Arrays


def own_share(batches: list[Batch], study: Any) -> list[Batch]:
    """`study` is plain data that every host must agree on."""
    if jax.process_count() > 1:
        digest = hashlib.sha256(json.dumps(study).encode()).digest()
        if len(set(_gathered(digest))) > 1:
            raise ValueError(
                "The hosts differ in their study, their devices or their resume= folder's plan; "
                "run the same script on like machines"
            )
    return batches[jax.process_index() :: jax.process_count()]


def exchanged(own: dict[int, Arrays]) -> Iterator[tuple[int, Arrays]]:
    """The curves of the other hosts' batches, in return for this host's."""
    write_bundle(packed := io.BytesIO(), own)
    for data in _gathered(packed.getvalue()):
        yield from (item for item in read_bundle(io.BytesIO(data)) if item[0] not in own)


def _gathered(data: bytes, piece: int = 2**28) -> list[bytes]:
    # In two words, because JAX's integers have 32 bits by default.
    sizes = process_allgather(np.array(divmod(len(data), piece))).astype(np.int64) @ [piece, 1]
    padded = np.frombuffer(data.ljust(sizes.max(), b"\0"), np.uint8)
    pieces = [process_allgather(padded[at : at + piece]) for at in range(0, len(padded), piece)]
    return [row[:size].tobytes() for row, size in zip(np.concatenate(pieces, axis=1), sizes)]
