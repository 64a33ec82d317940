"""Draw the README's picture. The photos are synthetic views of scikit-learn's china.jpg."""

import argparse
import tempfile
from pathlib import Path

from PIL import Image
from serving import chromium, serving
from sklearn.datasets import load_sample_image
from tour_photos import view

PICTURE = Path(__file__).parent.parent / "docs/search.jpg"
VIEWS = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=PICTURE)
    out = parser.parse_args().out
    pixels = load_sample_image("china.jpg")
    with tempfile.TemporaryDirectory() as home:
        (folder := Path(home, "photos")).mkdir()
        Image.fromarray(pixels).save(query := Path(home, "tower.jpg"), quality=95)
        for n in range(VIEWS):
            view(pixels, n).save(folder / f"view-{n + 1:02}.jpg", quality=92)
        with serving(folder, "-c", Path(home, "c.lode")) as server, chromium() as browser:
            server.settle()
            page = browser.new_page(viewport={"width": 1400, "height": 680}, color_scheme="dark")
            page.goto(server.url)
            page.wait_for_selector(".grid")
            page.set_input_files("#pick", query)
            page.wait_for_selector(".hit")
            page.goto(f"{page.url}&box=85,45,290,240", wait_until="networkidle")
            page.screenshot(path=out, quality=82)
            print(f"{out} shows {page.locator('.hit').count()} hits")


if __name__ == "__main__":
    main()
