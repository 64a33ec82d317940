"""Know a photo, a video or one of its frames by its content."""

import hashlib

from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.media import video
from photolode.pipeline.media.cloud import require_local
from photolode.pipeline.media.containers import VIDEO
from photolode.pipeline.media.decode import fingerprint
from photolode.pipeline.media.errors import IsVideo, UnreadablePhoto


def digest_of(decoder: Decoder, path: str) -> str:
    """The SHA-256 of a photo's or a video's bytes. Other files are refused from their header, unread."""
    require_local(path)
    try:
        return decoder.run(fingerprint, path)
    except IsVideo:
        if not VIDEO.is_installed:
            raise UnreadablePhoto(VIDEO.reason) from None
    return decoder.run(video.fingerprint, path, patience=video.PATIENCE)


def frame_digest(digest: str, second: float) -> str:
    """For a later frame of the video with this `digest`. Its first frame has the video's own."""
    return hashlib.sha256(f"{digest} {second:.3f}".encode()).hexdigest()
