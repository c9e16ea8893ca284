"""Notices every change to a weight, without reading it on each call.

A tensor's version misses writes through .data. So each weight's storage is marked copy-on-write,
with no second owner: PyTorch clears the mark, and copies nothing, before it lets anything write.
Memory that can be written behind PyTorch's back is hashed on each call instead.
"""

from __future__ import annotations

import contextlib
import hashlib
import threading
import warnings
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import torch

from ._tensors import peek_bytes

Places: TypeAlias = tuple[int, ...]
Contents: TypeAlias = list[tuple[bytes, int]]  # a digest of each storage, and the offset in it

_SLOW_BYTES = 1 << 20

_is_marked = torch._C._is_cow_tensor
_address = torch._C._data_address  # of its storage; data_ptr() would count as a write
_digests: weakref.WeakKeyDictionary[torch.UntypedStorage, tuple[int, bytes]]
_digests = weakref.WeakKeyDictionary()
_lock = threading.Lock()
_epoch = 0  # a new mark hides from other graphs that the old one was cleared


def places(weights: Sequence[torch.Tensor]) -> Places:
    return (*map(_address, weights), *map(torch.Tensor.storage_offset, weights))


class Snapshot:
    """What some weights held at one moment."""

    def __init__(self, weights: Sequence[torch.Tensor]) -> None:
        with _lock:
            self.contents: Contents = _survey(weights)
            self._epoch = _epoch

    def surely_holds(self, weights: Sequence[torch.Tensor]) -> bool:
        """For weights at the same places. If not, another snapshot will tell."""
        return all(map(_is_marked, weights)) and self._epoch == _epoch


def _survey(weights: Sequence[torch.Tensor]) -> Contents:
    files: list[range] | None = None
    contents, unwatched = [], 0
    for weight in weights:
        storage = weight.untyped_storage()
        address, digest = _digests.get(storage, (0, b""))
        if not (_is_marked(weight) and address == _address(weight)):
            if files is None and not storage.resizable():
                files = _privately_mapped_files()
            _mark(weight, files or [])
            storage, address = weight.untyped_storage(), _address(weight)
            digest = hashlib.sha256(peek_bytes(weight)).digest()
            _digests[storage] = address, digest
            unwatched += 0 if _is_marked(weight) else storage.nbytes()
        contents.append((digest, weight.storage_offset()))
    if unwatched > _SLOW_BYTES:
        warnings.warn(
            f"ckd reads {unwatched / 1e6:.0f} MB of weights on each call, since NumPy or another "
            "process can write them; clone them to avoid that",
            stacklevel=1,
        )
    return contents


def _privately_mapped_files() -> list[range]:
    rows = (
        line.split() for line in Path("/proc/self/maps").read_text(errors="ignore").splitlines()
    )
    spans = (row[0].split("-") for row in rows if row[1].endswith("p") and row[4] != "0")
    return [range(int(start, 16), int(end, 16)) for start, end in spans]


def _has_aliases(storage: torch.UntypedStorage) -> bool:
    return bool(torch._C._storage_Use_Count(storage._cdata) > 2)  # the weight's, and this object's


def _move_into_own_memory(weight: torch.Tensor) -> None:
    storage = weight.untyped_storage()
    if hasattr(storage, "_swap_data_ptr_"):  # PyTorch 2.11 cannot take the aliases along
        storage._swap_data_ptr_(storage.clone())
    elif not _has_aliases(storage):
        with torch.inference_mode(weight.is_inference()):
            layout = weight.storage_offset(), weight.shape, weight.stride()
            weight.data = torch.empty(0, dtype=weight.dtype).set_(storage.clone(), *layout)


def _mark(weight: torch.Tensor, files: list[range]) -> None:
    global _epoch
    if any(_address(weight) in each for each in files):  # a checkpoint's pages take no mark
        _move_into_own_memory(weight)
    storage = weight.untyped_storage()
    if not storage.resizable() and _has_aliases(storage):  # NumPy has seen it, and may still
        return
    _epoch += 1
    with contextlib.suppress(RuntimeError):  # PyTorch did not allocate it, or it is shared
        torch._lazy_clone(weight.detach())
