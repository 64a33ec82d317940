"""`reconstruct` and `locate --pose`: a landmark's 3D model from its verified pairs, and a camera in it."""

import math
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from photolode.core.arrayfile import grouped
from photolode.core.atomic import copy_permissions
from photolode.core.errors import InputError, PhotolodeError, UnwritableError, warn
from photolode.core.threads import imap
from photolode.core.types import Progress
from photolode.pipeline.geo import colmap, pose
from photolode.pipeline.geo.gazetteer import name_at
from photolode.pipeline.media.decode import UnreadablePhoto, decode
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.landmarks import RECONSTRUCTION, members_of, reconstructions, unknown_landmark
from photolode.pipeline.storage.positions import echoes
from photolode.pipeline.storage.store import CACHE, Change, Damaged, Stored
from photolode.workflows.choices import PAIRS_A_PHOTO, RECONSTRUCTED_PHOTOS
from photolode.workflows.inputs import Picture, query_file
from photolode.workflows.landmarks.recognition import identify
from photolode.workflows.reading.reader import Ranked, Reader
from photolode.workflows.results import Location, Pose, Reconstruction

_PHOTOS_MATCHED = 10  # with a new one


class Unreconstructable(PhotolodeError):
    pass


class _Model(NamedTuple):
    scene: pose.Scene
    meta: dict[str, Any]


def reconstruct(
    reader: Reader, landmark: int, output: Path | None, most: int, progress: Progress
) -> Reconstruction:
    if not output:  # then all is in vain unless it can be stored
        reader.store.require_writable()
    return _build(reader, landmark, output, most, progress)[0]


def _build(
    reader: Reader, landmark: int, output: Path | None, most: int, progress: Progress
) -> tuple[Reconstruction, _Model]:
    """COLMAP may take an hour, so the collection is locked only to store the result."""
    with reader.store.transaction() as db:
        members, accepted = members_of(db, [landmark]).get(landmark), echoes(db)
    if not members or not (snapshot := reader.snapshot()):
        raise unknown_landmark(landmark)
    known = reader.photos([member.photo for member in members[:most]])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        workspace = colmap.Workspace(Path(folder))
        photos = _copy_in(reader, workspace, list(known.values()), progress)
        name_of = {photo.id: name for name, photo in photos.items()}
        pairs = snapshot.pairs.among(np.isin(snapshot.ids, list(name_of))).for_matching(PAIRS_A_PHOTO)
        workspace.extract(progress)
        workspace.match(((name_of[a], name_of[b]) for a, b in snapshot.ids[pairs.rows].tolist()), progress)
        if not (models := workspace.solve(progress)):
            raise Unreconstructable(
                f"the {len(photos):,} photos of landmark {landmark} give no 3D model; "
                "it needs overlapping photos from different spots"
            )
        model = models[0]
        fixes = {
            name: own.position for name, own in photos.items() if own.position and own.id not in accepted
        }
        anchor = pose.anchor(model, fixes)
        scene = pose.Scene.of(model, workspace, {name: photo.id for name, photo in photos.items()})
        if output:
            _copy_out(model, workspace, output)
    registered = scene.photos.tolist()
    meta = {"landmark": landmark, "photos": registered, "anchor": anchor and asdict(anchor)}
    try:
        with reader.store.writing(wait=True):
            stored = reader.store.write(RECONSTRUCTION, grouped({"scene": scene}), meta, CACHE)
            with reader.store.commit(Change([stored], _stored(reader, landmark))):
                pass
    except UnwritableError as error:
        warn(f"the 3D model is not kept for later: {error}")
    report = Reconstruction(
        landmark=landmark,
        photos=len(photos),
        paths=sorted(known[photo].paths[0] for photo in registered),
        points=len(scene.points),
        reprojection_error=model.compute_mean_reprojection_error(),
        latitude=anchor.latitude if anchor else None,
        longitude=anchor.longitude if anchor else None,
        output=output,
    )
    return report, _Model(scene, meta)


def with_pose(
    reader: Reader, image: Picture, hits: Sequence[Ranked], near: Location | None, progress: Progress
) -> Location | None:
    """`near`, bettered by registering the photo against its landmark, which is reconstructed if need be."""
    if not (seen := identify(reader, hits, 2, progress)):
        warn("no pose: the photo shows none of the landmarks")
        return near
    landmark = seen.landmark
    try:
        scene, meta = (
            _model(reader, landmark) or _build(reader, landmark, None, RECONSTRUCTED_PHOTOS, progress)[1]
        )
    except Unreconstructable as error:
        warn(f"no pose: {error}")
        return near
    with query_file(image) as path, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        picture, workspace = reader.decoder.run(decode, path, colmap.SIDE), colmap.Workspace(Path(folder))
        workspace.add("query.jpg", picture)
        workspace.extract()
        features = workspace.features("query.jpg")
    photos = [hit.id for hit, _ in hits if hit.verified and hit.id in meta["photos"]][:_PHOTOS_MATCHED]
    if not (camera := scene.register(*features, photos)):
        warn(f"no pose: too few points of landmark {landmark}'s 3D model are in view")
        return near
    focal = camera.focal * max(picture.width, picture.height)
    found = Pose(
        landmark=landmark,
        center=camera.center.tolist(),
        rotation=camera.rotation.tolist(),
        focal=focal,
        heading=None,
        inliers=camera.inliers,
    )
    if not meta["anchor"]:
        return replace(
            near or Location(latitude=None, longitude=None, uncertainty=None, evidence=[], pose=None),
            pose=found,
        )
    anchor, (east, north, _) = pose.Anchor(**meta["anchor"]), camera.rotation[2]
    latitude, longitude = anchor.position(camera.center)
    return Location(
        latitude=round(latitude, 7),
        longitude=round(longitude, 7),
        uncertainty=round(anchor.uncertainty(camera.center), 1),
        evidence=near.evidence if near else [],
        pose=replace(found, heading=math.degrees(math.atan2(east, north)) % 360),
        place=name_at(latitude, longitude),
    )


def _copy_in(
    reader: Reader, workspace: colmap.Workspace, photos: list[Photo], progress: Progress
) -> dict[str, Photo]:
    """Those that can be read, by their names in the workspace."""

    def copy(photo: Photo) -> str | None:
        try:
            picture = reader.decoder.run(decode, str(reader.previews.source(photo)), colmap.SIDE)
        except (UnreadablePhoto, OSError):
            return None
        workspace.add(name := f"photo-{photo.id}.jpg", picture)
        return name

    copied, unread = {}, []
    for done, (photo, name) in enumerate(zip(photos, imap(copy, photos), strict=True), 1):
        if name:
            copied[name] = photo
        else:
            unread.append(photo.paths[0])
        progress("Reading", done, len(photos))
    if unread:
        cause = f"{len(unread):,} of the landmark's photos are offline or unreadable, such as {unread[0]}"
        if len(copied) < 2:
            raise InputError(cause)
        warn(f"{cause}; they are left out")
    return copied


def _copy_out(model: Any, workspace: colmap.Workspace, output: Path) -> None:
    """An earlier model there is touched only once the new one is whole on that disk."""
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".", output) as folder:
        staged = Path(folder)
        for part in ("sparse/0", "images"):
            (staged / part).mkdir(parents=True)
            (output / part).mkdir(parents=True, exist_ok=True)
        model.write(staged / "sparse/0")
        model.export_PLY(staged / "points.ply")
        for image in workspace.images.iterdir():
            shutil.copyfile(image, staged / "images" / image.name)
        earlier = [p for p in output.glob("images/photo-*.jpg") if p.stem.removeprefix("photo-").isdecimal()]
        files = list(filter(Path.is_file, staged.rglob("*")))
        for file in files:
            if (before := output / file.relative_to(staged)).is_file():
                copy_permissions(before, file)
            elif earlier and file.parent.name == "images":
                copy_permissions(earlier[0], file)
        for image in earlier:
            image.unlink()
        for file in files:
            file.replace(output / file.relative_to(staged))


def _stored(reader: Reader, landmark: int) -> list[Stored]:
    with reader.store.transaction() as db:
        return [stored for stored in reconstructions(db) if stored.meta["landmark"] == landmark]


def _model(reader: Reader, landmark: int) -> _Model | None:
    for stored in _stored(reader, landmark):
        with suppress(Damaged):  # it is cache, which the user may delete
            file = reader.store.read(stored)
            return _Model(file.group(pose.Scene, "scene"), file.meta)
    return None
