"""The multi-sequence algorithm (Babenko & Lempitsky 2012): a grid's cells by the sum of two distances."""

from photolode.core.jit import subroutine
from photolode.core.topk import distance_of, index_of, pack, pop, push
from photolode.core.types import Array


@subroutine
def visit_cells(
    rows: Array, columns: Array, offsets: Array, target: int, done: Array, queue: Array, out: Array
) -> int:
    """List non-empty cells in `out`, nearest first, until they hold `target` points; return how many.

    rows, columns: sorted `topk` keys of the distances to each half's centroids.
    offsets: cell c = row * len(columns) + column holds the points `offsets[c]:offsets[c + 1]`.
    done, queue: int64 scratch as long as `rows`. A count of popped cells per row replaces a bitmap.
    """
    done[:] = 0
    size = push(queue, 0, pack(0.0, 0))
    cells = points = 0
    while size and points < target:
        i = index_of(queue[0])  # a row has at most one cell in the queue: its first that is not done
        j = done[i]
        size = pop(queue, size)
        done[i] += 1
        cell = index_of(rows[i]) * len(columns) + index_of(columns[j])
        if offsets[cell + 1] > offsets[cell]:
            out[cells] = cell
            cells, points = cells + 1, points + offsets[cell + 1] - offsets[cell]
        if i + 1 < len(rows) and done[i + 1] == j:
            size = push(queue, size, pack(distance_of(rows[i + 1]) + distance_of(columns[j]), i + 1))
        if j + 1 < len(columns) and (i == 0 or done[i - 1] > j + 1):
            size = push(queue, size, pack(distance_of(rows[i]) + distance_of(columns[j + 1]), i))
    return cells
