"""Inverted files and multi-indexes on SIFT, with global and local quantizers.

The experiments of Kalantidis & Avrithis 2014, whose figures are given beside ours. Indexes are trained on
the base vectors: SIFT1M's 100,000 for learning would leave too few in a cell for codebooks of its own.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from published import Report
from trials import RANKS, Trials, arguments, at, shares
from vector_sets import VectorSet, sift_set

LISTS = {
    "IVFADC": "IVF{},PQ8",
    "I-OPQ": "OPQ8,IVF{},PQ8",
    "LOR+PQ": "IVF{},LOR+PQ8",
    "LOPQ": "IVF{},LOPQ8",
    "IVFADC+R": "IVF{},PQ8+8",
    "I-OPQ+R": "OPQ8,IVF{},PQ8+8",
    "LOPQ+R": "IVF{},LOPQ8+8",
    "exact distances": "IVF{},Flat",
}
GRIDS = {
    "Multi-D-ADC": "IMI2x{},PQ16",
    "OMulti-D-OADC": "OPQ16,IMI2x{},PQ16",
    "Multi-LOPQ": "IMI2x{},LOPQ16",
}
PROBED = (128, 16)  # one list in so many; of 1,024, those are the paper's 8 and 64
CANDIDATES = (1000, 3000, 10_000, 30_000, 100_000)

# Recall@1, @10 and @100.
SIFT1M = {  # 1,024 lists and 8 probes; approximate, as they are read from a plot
    "IVFADC": (0.288, 0.677, 0.871),
    "I-OPQ": (0.300, 0.692, 0.875),
    "LOPQ": (0.380, 0.780, 0.886),
    "exact distances": (0.888, 0.888, 0.888),
}
SIFT1B = {  # 8,192 lists and 64 probes; +R with T = 20,000
    "IVFADC": (0.106, 0.379, 0.748),
    "I-OPQ": (0.114, 0.399, 0.777),
    "LOR+PQ": (0.183, 0.565, 0.889),
    "LOPQ": (0.199, 0.586, 0.909),
    "IVFADC+R": (0.262, 0.701, 0.962),
    "LOPQ+R": (0.350, 0.820, 0.978),
}
SIFT1B_GRIDS = {  # by candidates, on 2¹⁴ × 2¹⁴ cells, for each of the GRIDS
    10_000: ((0.304, 0.665, 0.740), (0.345, 0.725, 0.794), (0.430, 0.761, 0.782)),
    30_000: ((0.328, 0.757, 0.885), (0.366, 0.807, 0.913), (0.463, 0.865, 0.905)),
    100_000: ((0.334, 0.793, 0.959), (0.373, 0.841, 0.973), (0.476, 0.919, 0.973)),
}

_DEPTH = 100
_MODEL = ("local models", "model, MB", "distortion")


def model_cells(run: dict[str, Any]) -> list[str]:
    local = "" if run["local_share"] is None else f"{run['local_share']:.0%}"
    return [local, f"{run['model_bytes'] / 1e6:.1f}", f"{run['distortion']:,.0f}"]


def inverted_files(report: Report, trials: Trials, data: VectorSet, lists: int, axes: Axes | None) -> None:
    """With `axes`, every method, the published figures and the curves."""
    probes = [max(lists // part, 1) for part in PROBED]
    headers = [f"{lists:,} lists", *_MODEL, *(f"{count} probes" for count in probes)]
    rows = []
    for colour, method in enumerate(LISTS if axes else ("IVFADC", "LOPQ")):
        searches = [{"probes": count} for count in probes]
        run = trials.index(data, LISTS[method].format(lists), searches, _DEPTH)
        rows.append([method, *model_cells(run), *(shares(at(recalls)) for recalls in run["recalls"])])
        if axes:
            rows[-1] += [shares(paper.get(method, ())) for paper in (SIFT1M, SIFT1B)]
            axes.plot(RANKS[: len(run["recalls"][0])], run["recalls"][0], f"C{colour}-", label=method)
            if method in SIFT1M:
                axes.plot((1, 10, 100), SIFT1M[method], f"C{colour}*")
    if axes:
        headers += ["paper: SIFT1M, approximate", "paper: SIFT1B"]
        axes.plot([], [], "k*", label="the paper, on SIFT1M")
        axes.set(title=f"{lists:,} lists, {probes[0]} probes", xlabel="R", ylabel="recall@R")
    report.table(headers, rows)


def multi_indexes(report: Report, trials: Trials, data: VectorSet, bits: int, panels: Sequence[Axes]) -> None:
    searches = [{"candidates": count} for count in CANDIDATES]
    runs = [trials.index(data, spec.format(bits), searches, _DEPTH) for spec in GRIDS.values()]
    rows = list(zip(_MODEL, *map(model_cells, runs), strict=True))
    for n, count in enumerate(CANDIDATES):
        rows.append((f"{count:,} candidates", *(shares(at(run["recalls"][n])) for run in runs)))
    rows += [(f"paper: SIFT1B, {count:,}", *map(shares, row)) for count, row in SIFT1B_GRIDS.items()]
    grid = f"{2**bits:,} × {2**bits:,} cells"
    report.table([grid, *GRIDS], rows)
    for place, (axes, rank) in enumerate(zip(panels, (1, 10), strict=True)):
        for n, (method, run) in enumerate(zip(GRIDS, runs, strict=True)):
            axes.plot(CANDIDATES, [at(recalls)[place] for recalls in run["recalls"]], f"C{n}-", label=method)
            axes.plot(list(SIFT1B_GRIDS), [row[n][place] for row in SIFT1B_GRIDS.values()], f"C{n}*:")
        axes.plot([], [], "k*:", label="the paper, on SIFT1B")
        axes.set(title=grid, xlabel="candidates", ylabel=f"recall@{rank}")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument(
        "--lists", nargs="+", type=int, default=(1024, 256), help="after the first, for IVFADC and LOPQ only"
    )
    parser.add_argument("--side-bits", type=int, default=9, help="9 gives a multi-index of 512 × 512 cells")
    options = parser.parse_args()
    report, trials = Report(options.out, "inverted"), Trials(options.out, "inverted", options.resume)
    data = sift_set(options.out)
    data = replace(data, learn=data.base)
    report.say(f"{data}. Recall is @1 / @10 / @100. The paper is Kalantidis & Avrithis 2014.")
    figure = Figure(figsize=(12, 4.4), layout="constrained")
    panels = figure.subplots(1, 3, subplot_kw={"xscale": "log", "ylim": (0, 1)})
    for n, lists in enumerate(options.lists):
        inverted_files(report, trials, data, lists, None if n else panels[0])
    multi_indexes(report, trials, data, options.side_bits, panels[1:])
    for axes in panels:
        axes.grid(alpha=0.25)
        axes.legend(loc="lower right", frameon=False, fontsize="small")
    report.plot(figure, "Recall of the inverted files against R, and of the multi-indexes against candidates")


if __name__ == "__main__":
    main()
