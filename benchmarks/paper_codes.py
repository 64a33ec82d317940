"""Recall against R for binary and product codes, and the effect of the order of the dimensions.

The experiments of Jégou, Douze & Schmid 2011 and Norouzi & Fleet 2013. Every code is scanned.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from published import Report, share
from trials import RANKS, Trials, arguments, at, shares
from vector_sets import VectorSet, gist_set, sift_set

SETS = {"SIFT": sift_set, "GIST": gist_set}
METHODS = {  # by the bits b, or the bytes m
    "LSH": "LSH{b}c",
    "spectral hashing": "SH{b}",
    "ITQ": "ITQ{b}",
    "ok-means": "OKM{b}",
    "PQ": "PQ{m}",
    "OPQ, parametric": "OPQ{m}p",
    "ck-means": "CKM{m}",
}
RANKINGS = {"asymmetric": {"symmetric": False}, "symmetric": {"symmetric": True}}
ORDERS = ("natural", "structured", "random")
# Recall@100 of PQ with the asymmetric distance in each of the ORDERS: Jégou et al. 2011, table IV.
PUBLISHED = {
    ("SIFT", 32): (0.593, 0.640, 0.501),
    ("SIFT", 64): (0.921, 0.905, 0.859),
    ("GIST", 64): (0.338, 0.652, 0.286),
}

Results = dict[tuple[str, int], dict[str, Any]]  # by method and bits


def columns(order: str, kind: str, dim: int, bits: int) -> np.ndarray:
    """As the paper has them: a structured block is a quarter of SIFT's patch, or every eighth dimension."""
    natural = np.arange(dim)
    if order == "structured" and (kind, bits) == ("SIFT", 32):
        return natural.reshape(2, 2, 2, 2, 8).swapaxes(1, 2).ravel()
    if order == "structured":
        return np.argsort(natural % 8, kind="stable")
    return np.random.default_rng(0).permutation(dim) if order == "random" else natural


def measure(
    trials: Trials, kind: str, data: VectorSet, method: str, bits: int, order: str = "natural"
) -> dict[str, Any]:
    if order != "natural":
        taken = columns(order, kind, data.base.shape[1], bits)
        parts = {part: getattr(data, part).take(taken, axis=1) for part in ("base", "learn", "queries")}
        data = replace(data, name=f"{data.name}, in {order} order", **parts)
    return trials.index(data, METHODS[method].format(b=bits, m=bits // 8), list(RANKINGS.values()), RANKS[-1])


def tabulate_lengths(report: Report, results: Results, lengths: Sequence[int]) -> None:
    def rows(method: str) -> list[list[str]]:
        runs = [results[method, bits] for bits in lengths]
        cells = [[shares(at(run["recalls"][n])) for run in runs] for n in range(len(RANKINGS))]
        return [[method, "asymmetric", *cells[0]], ["", "symmetric", *cells[1]]]

    headers = ["recall@1 / 10 / 100", "distance", *(f"{bits} bits" for bits in lengths)]
    report.table(headers, [row for method in METHODS for row in rows(method)])
    report.table(
        ["distortion", *headers[2:]],
        [
            [method, *(f"{results[method, bits]['distortion']:,.5g}" for bits in lengths)]
            for method in METHODS
            if results[method, lengths[0]]["distortion"] is not None
        ],
    )


def tabulate_orders(
    report: Report, trials: Trials, kind: str, data: VectorSet, lengths: Sequence[int]
) -> None:
    """The other methods start from principal axes or random ones, and so cannot depend on the order."""
    rows = []
    for bits in (bits for bits in lengths if (kind, bits) in PUBLISHED):
        rows.append([f"PQ on {kind}1M, Jégou et al. 2011", bits, *map(share, PUBLISHED[kind, bits])])
        for method in ("PQ", "ck-means") if bits == 64 else ("PQ",):
            runs = [measure(trials, kind, data, method, bits, order) for order in ORDERS]
            rows.append([method, bits, *(shares(at(run["recalls"][0], (10, 100))) for run in runs)])
    report.table(["asymmetric recall@10 / 100; the paper's @100", "bits", *ORDERS], rows)


def draw(axes: Axes, kind: str, bits: int, results: Results) -> None:
    for colour, method in enumerate(METHODS):
        for ranking, style, recalls in zip(RANKINGS, "-:", results[method, bits]["recalls"], strict=True):
            axes.plot(RANKS, recalls, f"C{colour}{style}", label=f"{method}, {ranking}")
    if (kind, bits) in PUBLISHED:
        axes.plot(100, PUBLISHED[kind, bits][0], "k*", label="PQ, asymmetric, on the paper's million")
    axes.set(title=f"{kind}, {bits} bits", xscale="log", xlabel="R", ylabel="recall@R", ylim=(0, 1))
    axes.grid(alpha=0.25)
    axes.label_outer()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", type=str.upper, choices=list(SETS), default=list(SETS))
    parser.add_argument("--bits", nargs="+", type=int, choices=(32, 64, 128), default=(32, 64, 128))
    options = parser.parse_args()
    report, trials = Report(options.out, "codes"), Trials(options.out, "codes", options.resume)
    figure = Figure(figsize=(12, 1.2 + 3.4 * len(options.sets)), layout="constrained")
    panels = figure.subplots(len(options.sets), len(options.bits), squeeze=False, sharex=True, sharey=True)
    for kind, row in zip(options.sets, panels, strict=True):
        data = SETS[kind](options.out)
        report.say(f"## {kind}\n\n{data}.")
        results = {(m, bits): measure(trials, kind, data, m, bits) for bits in options.bits for m in METHODS}
        tabulate_lengths(report, results, options.bits)
        tabulate_orders(report, trials, kind, data, options.bits)
        for axes, bits in zip(row, options.bits, strict=True):
            draw(axes, kind, bits, results)
    lines = {line.get_label(): line for axes in panels.flat for line in axes.lines}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    report.plot(figure, "Recall against R for each code")


if __name__ == "__main__":
    main()
