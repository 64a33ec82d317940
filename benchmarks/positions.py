"""`make bench-positions`: `locate`, the exported pairs and poses, on the set gps in PHOTOLODE_DATA.

The truth is each photo's own GPS fix, which is itself some metres off.
"""

import shutil
import tempfile
import time
from itertools import combinations
from pathlib import Path

import numpy as np
from measures import machine, show
from sets import data_folder

from photolode.pipeline.geo import colmap, places
from photolode.pipeline.media.decode import decode
from photolode.workflows import Collection, Location


def report(name: str, found: dict[Path, Location | None]) -> None:
    errors, radii = [], []
    for path, location in found.items():
        if location and location.uncertainty:
            truth = decode(str(path), 64).metadata
            ends = np.array([(truth.latitude, truth.longitude), (location.latitude, location.longitude)])
            errors.append(np.linalg.norm(np.subtract(*places.on_globe(ends))))
            radii.append(location.uncertainty)
    show(f"{name}: located", f"{len(errors)} of {len(found)}")
    show(f"{name}: median and worst error, m", f"{np.median(errors):.1f}, {max(errors):.1f}")
    show(
        f"{name}: median uncertainty, m",
        f"{np.median(radii):.1f}; {np.less(errors, radii).mean():.0%} lie within theirs",
    )


def registered(paths: list[Path], root: Path, ours: Path, work: Path) -> None:
    """COLMAP on the same features: with our pairs, then with all."""

    def flat(name: object) -> str:
        return str(name).replace("/", "-")

    names, workspace = [flat(path.relative_to(root)) for path in paths], colmap.Workspace(work)
    for name, path in zip(names, paths, strict=True):
        workspace.add(name, decode(str(path), colmap.SIDE))
    workspace.extract()
    features = shutil.copy(workspace.database, work / "features.db")
    exported = [tuple(map(flat, line.split())) for line in ours.read_text().splitlines()]
    for label, pairs in (("our pairs", exported), ("all pairs", list(combinations(names, 2)))):
        shutil.copy(features, workspace.database)
        start = time.perf_counter()
        workspace.match(pairs)
        seconds, models = time.perf_counter() - start, workspace.solve()
        distinct = {model.image(n).name for model in models for n in model.reg_image_ids()}
        sizes = [model.num_reg_images() for model in models]
        show(
            f"registered with {label}",
            f"{len(distinct)} in models of {sizes}; {len(pairs)} pairs, {seconds:.0f} s",
        )


def main() -> None:
    root = (data_folder("gps") / "gps").resolve()
    paths = sorted(root.rglob("*.jpg"))
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        with Collection.open(work / "all.lode", create=True) as photos:
            photos.index(root)
            report(
                "each left out", {path: photos.locate(path) for path in paths}
            )  # it ignores the photo itself
            registered(paths, root, photos.export_pairs(work / "pairs.txt").paths[0], work / "colmap")
        held_out = paths[5::4]
        with Collection.open(work / "most.lode", create=True) as photos:
            photos.index(root, exclude=held_out)
            report("every fourth left out", {path: photos.locate(path) for path in held_out})
            posed = {path: photos.locate(path, pose=True) for path in held_out}
            report("the same by pose", {path: found for path, found in posed.items() if found and found.pose})


if __name__ == "__main__":
    main()
