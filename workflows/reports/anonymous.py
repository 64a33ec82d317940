"""What a page that is sent on may tell of a file: enough to tell it from others, not where it lies."""

import io
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageCms

from photolode.workflows.reports.text import printable

# Up to the last folder that is named after a user, here or on a server; else up to the first folder.
_ABOVE = re.compile(r".*/(?:home|Users)/[^/]+/|(?:/run)?/media/[^/]+/|(?:\w:)?/+(?:[^/]+/)?")
_FOLDERS = re.compile(r"(?<![^\s'\"(=])(?:\w:|file:)?[/\\](?=\S)(?:.*[/\\])?")


def short_names(paths: Iterable[Path]) -> dict[Path, str]:
    """Each file's name, with as many of its folders as tell it from the others.

    The home folder and those above it are never among them; files that differ only there get a number.
    """
    homes = Path.home(), Path.home().resolve()
    allowed = {path: _below_home(path, homes) for path in paths}
    sharing = Counter(parts[-n:] for parts in set(allowed.values()) for n in range(1, len(parts) + 1))
    names, taken = {}, Counter[str]()
    for path, parts in allowed.items():
        endings = (parts[-n:] for n in range(1, len(parts)))
        name = "/".join(next((ending for ending in endings if sharing[ending] == 1), parts))
        taken[name] += 1
        names[path] = name if taken[name] == 1 else f"{name} ({taken[name]})"
    return names


def _below_home(path: Path, homes: Iterable[Path]) -> tuple[str, ...]:
    for home in homes:
        if home.name and home in path.parents:
            return path.relative_to(home).parts
    above = _ABOVE.match(text := path.as_posix())
    return tuple(text[above.end() if above else 0 :].split("/"))


def without_folders(message: str, about: Path) -> str:
    """An error's message, in which the file that it is `about`, and any other, goes by its name."""
    for spelling in (str, printable, lambda name: repr(str(name))[1:-1]):
        message = message.replace(spelling(about), spelling(about.name))
    return _FOLDERS.sub("", message)


def without_profile(jpeg: bytes) -> bytes:
    """A preview in sRGB. Its colour profile may name its maker's files, or a screen."""
    with Image.open(io.BytesIO(jpeg)) as opened:
        if not (profile := opened.info.get("icc_profile")):
            return jpeg
        picture = opened.convert("RGB")
    with suppress(ImageCms.PyCMSError):  # a browser too passes over a damaged one
        ImageCms.profileToProfile(picture, io.BytesIO(profile), ImageCms.createProfile("sRGB"), inPlace=True)
    picture.save(file := io.BytesIO(), "JPEG", quality=85, optimize=True, icc_profile=None)
    return file.getvalue()
