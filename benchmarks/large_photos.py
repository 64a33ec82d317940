"""`make bench-large`: indexing cameras' and phones' own JPEGs and HEICs, against the same photos at 800 px.

PHOTOLODE_LARGE is a folder of them. It counts CPU seconds, of this process and of those that it starts.
"""

import argparse
import os
import shutil
import sys
from collections.abc import Callable
from importlib import import_module
from itertools import cycle, islice
from pathlib import Path

import program
from measures import machine, show
from PIL import Image

from photolode.pipeline.media.decode import decode
from photolode.pipeline.media.raw_heic import HEIC
from photolode.pipeline.models.presets import PRESETS

FILES = 42  # of each kind; a smaller folder's photos are taken several times
TURNS = 5  # of which the quickest counts
SMALL = 800  # pixels
ENDINGS = {"JPEG": (".jpg", ".jpeg"), "HEIC": (".heic", ".heif")}


def cpu_seconds(call: Callable[..., object], *arguments: object) -> float:
    before = sum(os.times()[:4])
    call(*arguments)
    return sum(os.times()[:4]) - before


def write_distinct(originals: list[Path], count: int, folder: Path) -> Path:
    """Each file ends in an empty box of its own, or else a repeated photo would be described only once."""
    folder.mkdir(parents=True)
    for n, path in enumerate(islice(cycle(originals), count)):
        (folder / f"{n}{path.suffix}").write_bytes(path.read_bytes() + b"\0\0\0\x0cfree" + n.to_bytes(4))
    return folder


def write_shrunk(originals: list[Path], folder: Path) -> list[Path]:
    folder.mkdir(parents=True)
    paths = [folder / f"{n}.jpg" for n in range(len(originals))]
    for original, path in zip(originals, paths, strict=True):
        Image.fromarray(decode(str(original), SMALL).pixels).save(path, quality=90)
    return paths


def decode_alone(folder: Path) -> None:
    """The least that the libraries can do for `SMALL` pixels."""
    for path in folder.iterdir():
        if path.suffix.lower() in ENDINGS["HEIC"]:
            library = import_module(HEIC.installed_module or HEIC.module)
            library.options.DECODE_THREADS = 1
            library.open_heif(path, remove_stride=False).data  # noqa: B018
            continue
        with Image.open(path) as image:
            width, height = (SMALL * side // max(image.size) for side in image.size)
            image.draft("RGB", (width, height))
            image.load()


def compare(kind: str, originals: list[Path], quality: str, out: Path) -> None:
    shrunk = write_shrunk(originals, out / "shrunk")
    one, small = (write_distinct(shrunk, count, out / f"{count} small") for count in (1, FILES + 1))
    large = write_distinct(originals, FILES, out / "large")
    decoding = min(cpu_seconds(decode_alone, large) for _ in range(TURNS)) / FILES
    shutil.copy(shrunk[0], large / "first.jpg")  # so that both have FILES more than `one`

    def turn(folder: Path) -> float:
        return cpu_seconds(program.index_afresh, folder, out / "c.lode", "--quality", quality)

    turns = [[turn(folder) for folder in (one, small, large)] for _ in range(TURNS)]
    start, *wholes = map(min, zip(*turns, strict=True))
    base, own = (max(whole - start, 0.01) / FILES for whole in wholes)
    megabytes = sum(path.stat().st_size for path in originals) / len(originals) / 1e6
    print(f"{kind}: {len(originals)} photos of {megabytes:.1f} MB on average, as {FILES} files")
    show(f"indexing a photo at {SMALL} px, ms", f"{1000 * base:.0f}")
    show("decoding alone, ms", f"{1000 * decoding:.0f}")
    show("indexing it as it is, ms", f"{1000 * own:.0f}")
    show(f"against {SMALL} px", f"{own / base:.2f}×")
    show(f"against {SMALL} px plus decoding", f"{own / (base + decoding):.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quality", choices=PRESETS, default="standard")
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    options, folder = parser.parse_args(), os.environ.get("PHOTOLODE_LARGE")
    files = sorted(Path(folder).expanduser().rglob("*")) if folder else []
    kinds = {kind: [p for p in files if p.suffix.lower() in own][:FILES] for kind, own in ENDINGS.items()}
    if not any(kinds.values()):
        sys.exit("Set PHOTOLODE_LARGE to a folder that holds JPEGs or HEICs as a camera wrote them.")
    print(f"{machine()}; HEIC by {HEIC.installed_module}")
    for kind, originals in kinds.items():
        if originals:
            shutil.rmtree(out := options.out / f"large-{kind}", ignore_errors=True)
            compare(kind, originals, options.quality, out)


if __name__ == "__main__":
    main()
