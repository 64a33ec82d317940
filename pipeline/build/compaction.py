"""Start a draft from some segments, without the photos that have to leave them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from photolode.core.types import I64, Bools, Progress
from photolode.pipeline.build import results
from photolode.pipeline.index import global_index, merging, segment
from photolode.pipeline.index.global_index import GlobalIndex
from photolode.pipeline.index.segment import Segment
from photolode.pipeline.storage.drafts import Draft
from photolode.pipeline.storage.store import Stored
from photolode.pipeline.storage.streaming import StreamedFile


def take_over(
    draft: Draft,
    files: Sequence[Stored],
    damaged: Sequence[Stored],
    keep: Callable[[I64], Bools],
    progress: Progress,
    **notes: Any,
) -> bool:
    """Give the draft these `files`' segments and global index, and the `notes`. Return whether all stayed.

    The photos of the `damaged` files leave, and those whose ids `keep` does not mark.
    """
    store, ordered, kinds = draft.store, segment.in_order(files), [segment.KIND, *global_index.KINDS]
    masks = [
        np.zeros(stored.meta["photos"], bool) if stored in damaged else keep(segment.ids_in(store, stored))
        for stored in ordered
    ]
    kept = np.concatenate([np.empty(0, bool), *masks])
    index = GlobalIndex.read(store, [stored for stored in files if stored not in damaged])
    if kept.all():
        draft.change(kinds, [*ordered, *(index.files if index else ())], **notes)
        return True
    new_rows, written = np.where(kept, kept.cumsum() - 1, -1), []
    for stored, own in zip(ordered, masks, strict=True):
        first, last = stored.meta["first_row"], stored.meta["first_row"] + len(own) - 1
        if new_rows[last] == last:  # nothing has gone so far
            written.append(stored)
            continue
        if own.any():
            arrays = merging.thinned(Segment.read(store, stored, verify=True), own, new_rows)
            meta = {"first_row": int(kept[:first].sum()), "photos": int(own.sum())}
            written.append(StreamedFile(store, segment.KIND, arrays, meta).write())
        progress("Compacting", last + 1, len(kept))
    written += index.within(store, int(kept.argmin())).files if index else ()
    draft.change([*kinds, results.KIND], written, batch=[], merge=None, partial=None, **notes)
    return False
