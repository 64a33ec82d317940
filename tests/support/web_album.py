"""A collection with something for every page."""

import os
import shutil

from PIL import Image
from street import seen_from, write_street
from systems import IS_WINDOWS, NO_UNICODE

MARKUP = '<img src=x onerror=alert(1)> & "it\'s" {{7}} %41#?.jpg'
EMPTY = "<b>empty.jpg"
if IS_WINDOWS:  # which allows none of <>"? in a name
    MARKUP, EMPTY = "&lt;img src=x onerror=alert(1)&gt; & it's {{7}} %41#.jpg", "&lt;b&gt;empty.jpg"


def write_web_album(folder, album):
    """29 photos in 30 files, and one file that is skipped."""
    shutil.copytree(album, folder / "walls")
    (folder / "walls/wall1-view4.jpg").rename(folder / "walls" / MARKUP)
    (folder / NO_UNICODE).mkdir()
    (folder / "walls/wall2-view3.jpg").rename(folder / NO_UNICODE / f"{NO_UNICODE}.jpg")
    write_street(folder / "street")
    seen_from(2, 1).save(folder / "street/untagged.jpg", quality=95)
    (copies := folder / "walls/copies").mkdir()
    shutil.copy(album / "wall3-view0.jpg", copies / "same.jpg")
    with Image.open(album / "wall3-view0.jpg") as image:
        image.resize((300, 225), Image.Resampling.LANCZOS).save(copies / "small.jpg", quality=90)
    (folder / EMPTY).touch()
    return folder


def ids_of(server):
    """By file name."""
    ids = [photo["id"] for photo in server.get("/photos")["photos"]]
    return {os.path.basename(path): n for n in ids for path in server.get(f"/photos/{n}")["paths"]}
