"""Draw the README's picture. The photos are synthetic views of scikit-learn's china.jpg."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from serving import chromium, serving
from sklearn.datasets import load_sample_image

_SIZE = 720, 480


def view(pixels: np.ndarray, seed: int) -> Image.Image:
    """A part of the photo, under some perspective and light."""
    rng, whole = np.random.default_rng(seed), np.array(pixels.shape[1::-1])
    corners, share = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), rng.uniform(0.6, 0.9)
    seen = (corners * share + rng.uniform(0, 0.1, (4, 2)) + rng.uniform(0, 0.9 - share, 2)) * whole
    homography = cv2.getPerspectiveTransform(seen.astype(np.float32), (corners * _SIZE).astype(np.float32))
    warped = cv2.warpPerspective(pixels, homography, _SIZE, flags=cv2.INTER_CUBIC) / 255
    lit = warped ** rng.uniform(0.7, 1.4) * (1 + rng.uniform(-0.12, 0.12) * np.array([1, 0, -1]))
    return Image.fromarray((255 * lit.clip(0, 1)).astype(np.uint8))


def main() -> None:
    pixels = load_sample_image("china.jpg")
    with tempfile.TemporaryDirectory() as home:
        (folder := Path(home, "photos")).mkdir()
        Image.fromarray(pixels).save(query := Path(home, "tower.jpg"), quality=95)
        for n in range(12):
            view(pixels, n).save(folder / f"view-{n + 1:02}.jpg", quality=92)
        with serving(folder, "-c", Path(home, "c.lode")) as server, chromium() as browser:
            server.settle()
            page = browser.new_page(viewport={"width": 1400, "height": 680}, color_scheme="dark")
            page.goto(server.url)
            page.wait_for_selector(".grid")
            page.set_input_files("#pick", query)
            page.wait_for_selector(".hit")
            page.goto(f"{page.url}&box=85,45,290,240", wait_until="networkidle")
            page.screenshot(path=Path(__file__).parent.parent / "docs/search.jpg", quality=82)


if __name__ == "__main__":
    main()
