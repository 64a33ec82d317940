"""What photo managers keep on disk: which files are a library's originals, and which the program derived.

A common name, such as "thumbs" or "Previews", is never enough. It counts only inside a bundle, or beside
a file that the program leaves there. `exclusions` has the folders that go by their name alone.
"""

import glob
import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple


class _Bundle(NamedTuple):
    """A folder that belongs to the program alone. All in it but the originals is derived."""

    app: str
    name: str  # a regular expression, in lower case
    originals: tuple[str, ...]  # folders within it


class _Place(NamedTuple):
    """A file or folder that may lie among the user's own."""

    app: str
    name: str  # a regular expression for the end of its path, in lower case
    beside: tuple[str, ...] = ()  # one of these must be found from the folder that holds it


_APPLE = "originals", "masters", "scopes/*/originals", "scopes/cloudsharing/data"
_BUNDLES = (
    _Bundle("Apple Photos", r"[^/]*\.photoslibrary", _APPLE),
    _Bundle("iPhoto", r"[^/]*\.(?:migrated)?photolibrary", ("masters", "originals")),
    _Bundle("Aperture", r"[^/]*\.(?:(?:migrated)?aplibrary|apvault)", ("masters", "library/masters")),
    _Bundle("Photo Booth", r"photo booth library", ("pictures", "originals")),
    _Bundle("Lightroom", r"[^/]*\.lrlibrary|adobe/lightroom cc/data", ("originals", "*/originals")),
    _Bundle("Capture One", r"[^/]*\.cocatalog", ("originals",)),
)

_IPHOTO = "AlbumData.xml", "Library.iPhoto", "Library6.iPhoto"  # its early libraries had no ending
_CAPTURE_ONE = ("*.cocatalogdb",)  # nor has a catalog on Windows
_IMMICH = "thumbs/.immich", "upload/.immich", "library/.immich", "encoded-video"
_EAGLE = r"[^/]*\.library/images/[^/]*\.info"  # a folder for each original
_EAGLE_THUMBNAIL = _Place("Eagle", _EAGLE + r"/[^/]*_thumbnail\.png")
_ORIGINALS = (
    _Place("Eagle", _EAGLE),
    _Place("iPhoto", r"originals|masters", _IPHOTO),
    _Place("Capture One", r"originals", _CAPTURE_ONE),
    _Place("Immich", r"library|upload", _IMMICH),
)
_DERIVED = (
    _Place("iPhoto", r"data(?:\.noindex)?|modified|previews|thumbnails|database|[^/]*\.iphoto", _IPHOTO),
    _Place("iTunes", r"ipod photo cache"),
    _Place("Lightroom Classic", r"[^/]*\.lrcat(?:-data|-wal|-shm|-journal|\.lock)?"),
    _Place("Capture One", r"cache|adjustments", _CAPTURE_ONE),
    _Place("Capture One", r"captureone/(?:cache|settings\d+)|[^/]*\.co(?:catalog|session)db"),
    _Place("Luminar", r"previewcache|cachedocuments", ("*.luminar*",)),
    _Place("Mylio", r"generated images\.bundle"),
    _Place("Picasa", r"picasa2/(?:db3|cache)|picasa\.ini"),
    _Place("Shotwell", r"shotwell/thumbs|thumbs/thumbs(?:128|360)"),
    _Place("digiKam", r"(?:digikam4|thumbnails-digikam)\.db"),
    _Place("darktable", r"mipmaps-[0-9a-f]{40}\.d"),
    _Place("Immich", r"thumbs|encoded-video|profile|backups", _IMMICH),
    _Place("PhotoPrism", r"cache|sidecar", (".ppstorage", "config/hub.yml")),
    _Place("LibrePhotos", r"protected_media/(?:thumbnails_big|square_thumbnails(?:_small)?|faces)"),
    _Place("Nextcloud", r"appdata_\w+/preview"),
    _Place("Piwigo", r"_data/i"),
    _Place("Synology", r"syno(?:file|photo)[_:]thumb_[^/]*"),
    _Place("QNAP", r"@transcode"),
    _Place("Eagle", _EAGLE + r"/metadata\.json"),
    _Place("a camera, for its videos", r"thmbnl|[^/]*\.thm"),
)


def _any_of(rules: Iterable[_Bundle | _Place]) -> re.Pattern[str]:
    return re.compile(f"/(?:{'|'.join(rule.name for rule in rules)})/")


_ANY_DERIVED = _any_of([*_BUNDLES, *_DERIVED, _EAGLE_THUMBNAIL])  # nearly every path is settled by this alone


def managing_app(path: str) -> str | None:
    """The photo manager whose library holds the file at this absolute path. Deleting it would harm that."""
    for way in dict.fromkeys([path, os.path.realpath(path)]):
        found = _bundle_of(way)
        if app := found[0].app if found else _app_of(way, _ORIGINALS):
            return app
    return None


def is_derived(path: str, is_folder: bool = False) -> bool:
    """Whether it is, or lies in, a manager's previews, caches or databases. `path` is absolute."""
    if not _ANY_DERIVED.search(_slashed(path)):
        return False
    if not (found := _bundle_of(path)):
        return bool(_app_of(path, _DERIVED)) or _is_eagle_thumbnail(path)
    bundle, names = found
    leads_to_originals = any(
        all(map(fnmatchcase, names, way)) and (is_folder or len(names) > len(way))
        for way in (folder.split("/") for folder in bundle.originals)
    )
    return not leads_to_originals


def _is_eagle_thumbnail(path: str) -> bool:
    """An original may be named like one, but then it has the shortest name in its folder."""
    if not _app_of(path, [_EAGLE_THUMBNAIL]):
        return False
    folder, name = os.path.split(path)
    return any(
        len(other) < len(name) for other in glob.glob("*", root_dir=folder) if other != "metadata.json"
    )


def _slashed(path: str) -> str:
    return path.lower().replace(os.sep, "/") + "/"


def _bundle_of(path: str) -> tuple[_Bundle, list[str]] | None:
    """With the names that lead from it to `path`."""
    for bundle in _BUNDLES:
        if found := re.search(f"/(?:{bundle.name})/(.*)", _slashed(path), re.DOTALL):
            return bundle, found[1].split("/")[:-1]
    return None


def _app_of(path: str, places: Iterable[_Place]) -> str | None:
    slashed, names = _slashed(path), path.split(os.sep)
    for place in places:
        for found in re.finditer(f"/(?:{place.name})(?=/)", slashed):
            holder = os.sep.join(names[: slashed.count("/", 0, found.end())]) + os.sep
            if not place.beside or any(glob.glob(sign, root_dir=holder) for sign in place.beside):
                return place.app
    return None
