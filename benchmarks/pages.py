"""Made-up documents: pages, forms, receipts, chats and other screens, as files and as photos of them."""

import string
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

Rng = np.random.Generator
_FONTS = [None, *sorted(Path("/usr/share/fonts").rglob("*.ttf"))]
_LETTERS = list("eeeeetttaaaoooiiinnnssshhrrddllcumwfgypbvk")


class Sheet:
    def __init__(self, rng: Rng, text: Rng, size: tuple[int, int], dark: float = 0) -> None:
        """`rng` draws the look, and `text` the words. `dark` is the chance of a dark ground."""
        self.rng, (self.width, self.height), is_dark = rng, size, rng.random() < dark
        self.ground = self.grey(10, 50) if is_dark else self.grey(228, 255)
        self.ink, self.accent = self.grey(190, 255) if is_dark else self.grey(0, 70), self.colour(20, 230)
        self.image, self._font = Image.new("RGB", size, self.ground), _FONTS[rng.integers(len(_FONTS))]
        self.draw, self._text = ImageDraw.Draw(self.image), text

    def colour(self, low: int, high: int) -> tuple[int, ...]:
        return tuple(self.rng.integers(low, high, 3).tolist())

    def grey(self, low: int, high: int) -> tuple[int, ...]:
        return tuple((self.rng.integers(low, high) + self.rng.integers(-6, 7, 3)).clip(0, 255).tolist())

    def write(
        self, x: float, y: float, width: float, size: float, ink: object = None, digits: float = 0.03
    ) -> None:
        """Nonsense of about that width."""
        words, size = [], max(round(size), 6)
        while 0.55 * size * sum(len(word) + 1 for word in words) < max(width - 3 * size, 1):
            signs = list(string.digits + ".") if self._text.random() < digits else _LETTERS
            word = "".join(self._text.choice(signs, self._text.integers(2, 9)))
            words.append(word.title() if self._text.random() < 0.2 else word)
        font = ImageFont.truetype(self._font, size) if self._font else ImageFont.load_default(size)
        self.draw.text((x, y), " ".join(words), ink or self.ink, font)


def prose(rng: Rng, text: Rng) -> Image.Image:
    sheet, columns, size = Sheet(rng, text, (620, 877), 0.08), rng.choice([1, 1, 2, 3]), rng.uniform(9, 17)
    margin = rng.uniform(30, 80)
    width, end = (sheet.width - 2 * margin) / columns, sheet.height * min(rng.uniform(0.5, 1.3), 0.93)
    if rng.random() < 0.5:
        sheet.write(margin, 30, 350, 2 * size)
    for column in range(columns):
        for y in np.arange(80, end, size * rng.uniform(1.2, 1.9)):
            if (luck := rng.random()) > 0.06:
                sheet.write(margin + column * width, y, (width - 10) * min(6 * luck, 1), size)
    return sheet.image


def form(rng: Rng, text: Rng) -> Image.Image:
    """Or an invoice, or a spreadsheet."""
    sheet, size = Sheet(rng, text, (620, 877) if rng.random() < 0.7 else (900, 600)), rng.uniform(9, 14)
    sheet.write(50, 40, 320, rng.uniform(16, 32), sheet.accent if rng.random() < 0.5 else None)
    top, is_ruled = rng.uniform(100, 380), rng.random() < 0.7
    for y in np.arange(95, top - 30, 1.5 * size):
        sheet.write(50, y, rng.uniform(80, 450), size, digits=0.25)
    edges = np.linspace(50, sheet.width - 50, rng.integers(3, 8))
    for y in np.arange(top, rng.uniform(top + 60, sheet.height - 40), 2.2 * size):
        for left, right in pairwise(edges):
            sheet.write(left + 4, y + 4, (right - left) * rng.uniform(0.3, 0.8), size, digits=0.6)
            if is_ruled:
                sheet.draw.rectangle((left, y, right, y + 2.2 * size), outline=sheet.ink)
    return sheet.image


def receipt(rng: Rng, text: Rng) -> Image.Image:
    sheet = Sheet(rng, text, (340, int(rng.integers(500, 850))))
    sheet.write(70, 25, 220, 24)
    for y in np.arange(80, sheet.height - 40, rng.uniform(18, 26)):
        sheet.write(20, y, rng.uniform(70, 200), 14)
        sheet.write(255, y, 20, 14, digits=1)
    return sheet.image


def chat(rng: Rng, text: Rng) -> Image.Image:
    sheet, size, y = Sheet(rng, text, (414, int(rng.integers(730, 920))), 0.3), rng.uniform(14, 19), 110.0
    sheet.draw.rectangle((0, 0, sheet.width, 85), sheet.accent if rng.random() < 0.6 else sheet.ground)
    sheet.write(70, 45, 170, 20)
    bubbles = sheet.grey(205, 255), sheet.colour(130, 255)
    while y < sheet.height - 90:
        side, lines, width = rng.integers(2), rng.integers(1, 4), rng.uniform(130, 310)
        x, height = sheet.width - width - 12 if side else 12, 1.3 * size * lines + 16
        sheet.draw.rounded_rectangle((x, y, x + width, y + height), 12, bubbles[side])
        for line in range(lines):
            sheet.write(x + 10, y + 7 + 1.3 * size * line, width - 25, size, "black")
        y += height + rng.uniform(8, 25)
    return sheet.image


def screen(rng: Rng, text: Rng) -> Image.Image:
    """A list of mails or settings, a web page, code or a slide."""
    sheet = Sheet(rng, text, (414, 880) if rng.random() < 0.4 else (1000, 620), 0.35)
    size, left, has_icons = rng.uniform(11, 24), 20, rng.random() < 0.4
    sheet.draw.rectangle((0, 0, sheet.width, rng.uniform(20, 70)), sheet.accent)
    if sheet.width > sheet.height and rng.random() < 0.6:
        for y in range(90, 500, 28):
            sheet.write(15, y, rng.uniform(60, 150), 13)
        left = 210
    for y in np.arange(90, sheet.height - 30, size * rng.uniform(1.3, 3.5)):
        if has_icons:
            sheet.draw.ellipse((left, y, left + 1.2 * size, y + 1.2 * size), sheet.colour(0, 255))
        ink = sheet.accent if rng.random() < 0.2 else None
        sheet.write(left + 2 * size, y, (sheet.width - left - 60) * rng.uniform(0.3, 1), size, ink)
    return sheet.image


KINDS: list[Callable[[Rng, Rng], Image.Image]] = [prose, form, receipt, chat, screen]


def photographed(page: Image.Image, rng: Rng) -> Image.Image:
    """Askew on a table, under uneven light."""
    frame = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
    size = (800, 600) if page.width > page.height else (600, 800)
    scale = min(np.divide(size, page.size)) * rng.uniform(0.75, 1.25)
    corners = (frame - 0.5) * page.size * scale + np.divide(size, 2) + rng.uniform(-45, 45, (4, 2))
    table = cv2.resize(rng.normal(0, 12, (int(rng.integers(3, 200)), 9, 1)), size)[..., None] + rng.uniform(
        30, 170, 3
    )
    homography = cv2.getPerspectiveTransform(np.float32(frame * page.size), np.float32(corners))
    pixels = cv2.warpPerspective(
        np.asarray(page, float), homography, size, table, borderMode=cv2.BORDER_TRANSPARENT
    )
    light = cv2.resize(rng.uniform(0.6, 1, (2, 2)), size)[..., None] * rng.uniform(0.88, 1, 3)
    pixels = cv2.GaussianBlur(pixels * light, (0, 0), rng.uniform(0.3, 1)) + rng.normal(0, 3, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def document(look: int, text: int = 0) -> Image.Image:
    """Two of one look have the same layout and font."""
    return KINDS[look % len(KINDS)](np.random.default_rng(look), np.random.default_rng([look, text]))
