"""What light, lens, sensor and encoder do to a picture."""

import math
from random import Random

import cv2
import numpy as np

from platestream_shared.arrays import Floats, Pixels


class Camera:
    def __init__(self, random: Random) -> None:
        self.random = random
        generator = np.random.default_rng(random.getrandbits(32))
        self._grain = generator.standard_normal((768, 768), np.float32)

    def grain(self, height: int, width: int) -> Floats:
        y, x = self.random.randint(0, 768 - height), self.random.randint(0, 768 - width)
        return self._grain[y : y + height, x : x + width]

    def light(self, pixels: Pixels) -> Pixels:
        """Uneven light, a shadow's edge, glare, and too much or too little exposure."""
        random, between = self.random, self.random.uniform
        height, width = pixels.shape
        lit = pixels.astype(np.float32)
        if random.random() < 0.5:
            lit *= 1 + between(0, 0.22) * cv2.resize(self.grain(2, 4), (width, height))
        if random.random() < 0.27:
            shade = np.ones((height, width), np.float32)
            a = between(0, height)
            b = between(0, height)
            c = between(0, width)
            d = between(0, width)
            edge = random.choice(
                [
                    [(0, 0), (width, 0), (width, a), (0, b)],
                    [(0, 0), (c, 0), (d, height), (0, height)],
                ]
            )
            cv2.fillConvexPoly(shade, np.array(edge, np.int32), between(0.25, 0.65))
            lit *= cv2.blur(shade[:, :: random.choice([1, -1])], (3, 3))
        if random.random() < 0.15:
            across = np.exp(-(((np.arange(width) / width - between(0, 1)) * between(3, 9)) ** 2))
            down = np.exp(-(((np.arange(height) / height - between(0, 1)) * between(1, 4)) ** 2))
            lit += np.outer(down, across * between(50, 170)).astype(np.float32)
        exposure = random.random()
        if exposure < 0.15:
            lit = lit * between(0.15, 0.45) + between(0, 40)
        elif exposure < 0.25:
            lit = lit * between(1.0, 1.5) + between(0, 40)
        elif exposure < 0.7:
            lit = lit * between(0.5, 1.1) + between(0, 40)
        return cv2.convertScaleAbs(lit)

    def blur(self, pixels: Pixels, reach: float) -> Pixels:
        """Defocus or motion, over at most `reach` pixels."""
        kind = self.random.random()
        if kind < 0.3:
            return cv2.GaussianBlur(pixels, (0, 0), self.random.uniform(0.3, max(0.4, reach / 4.5)))
        if kind < 0.45:
            angle = self.random.gauss(0, 0.8)
            half = self.random.uniform(0.5, reach / 2)
            x, y = round(half * math.cos(angle)), round(half * math.sin(angle))
            streak = np.zeros((2 * abs(y) + 1, 2 * abs(x) + 1), np.float32)
            cv2.line(streak, (abs(x) - x, abs(y) - y), (abs(x) + x, abs(y) + y), 1)
            return cv2.filter2D(pixels, -1, streak / streak.sum())
        return pixels

    def record(self, pixels: Pixels) -> Pixels:
        """Sharpening, sensor noise and JPEG, each in proportion to the contrast that is left."""
        random = self.random
        contrast = cv2.meanStdDev(pixels)[1].item()
        if random.random() < 0.15:
            gain = random.uniform(0.5, 2)
            pixels = cv2.addWeighted(pixels, 1 + gain, cv2.blur(pixels, (3, 3)), -gain, 0)
        if random.random() < 0.5:
            noise = self.grain(*pixels.shape) * (contrast * random.uniform(0.02, 0.2))
            pixels = cv2.convertScaleAbs(noise + pixels)
        if random.random() < 0.5:
            quality = random.randint(15 if contrast > 30 else 45, 90)
            encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
            pixels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
        return pixels

    def dirty(self, pixels: Pixels) -> None:
        """Specks and scratches, too small to hide a character."""
        random = self.random
        height, width = pixels.shape
        tone = random.randrange(256)
        for _ in range(random.randint(1, 6)):
            x, y = random.randrange(width), random.randrange(height)
            if random.random() < 0.75:
                cv2.circle(pixels, (x, y), random.randint(1, 3), tone, -1)
            else:
                cv2.line(
                    pixels, (x, y), (x + random.randint(-40, 40), y + random.randint(-20, 20)), tone
                )
