"""Image files to upright grey pixels."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from platestream_shared.arrays import Pixels
from platestream_shared.errors import InputError

FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")
MOST_PIXELS = 80_000_000
MOST_BYTES = 250_000_000
TOO_LARGE = f"more than the limit of {MOST_PIXELS // 10**6} megapixels"


def open_picture(data: bytes) -> Image.Image:
    """Read and check the header only."""
    if not data:
        raise InputError("the file is empty")
    try:
        image = Image.open(BytesIO(data), formats=FORMATS)
    except UnidentifiedImageError:
        raise InputError("not a JPEG, PNG, BMP, WebP or TIFF picture") from None
    except Image.DecompressionBombError:
        raise InputError(TOO_LARGE) from None
    except Exception as error:
        raise _damaged(error) from None
    check_size(*image.size)
    return image


def check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise InputError(f"{width} x {height} is {TOO_LARGE}")
    if not width * height:
        raise InputError("the picture has no pixels")


def decode(data: bytes) -> Pixels:
    image = open_picture(data)
    image.draft("L", None)  # a JPEG's colour is then never decoded
    return to_grey(image)


def to_grey(image: Image.Image, *, keep: bool = False) -> Pixels:
    """Unless told to `keep` it, this may rotate `image` itself."""
    return np.asarray(_as_viewed(image, "L", keep))


def to_colour(image: Image.Image) -> Image.Image:
    return _as_viewed(image, "RGB", keep=False)


def for_browsers(data: bytes) -> tuple[bytes, str]:
    """A picture and its media type. Browsers show every format of ours but TIFF."""
    image = open_picture(data)
    if image.format != "TIFF":
        return data, "image/jpeg" if image.format == "MPO" else Image.MIME[image.format or ""]
    file = BytesIO()
    to_colour(image).save(file, "JPEG", quality=90)
    return file.getvalue(), "image/jpeg"


def _as_viewed(image: Image.Image, mode: str, keep: bool) -> Image.Image:
    try:
        image = ImageOps.exif_transpose(image, in_place=not keep) or image
        if image.mode[0] in "IF":
            image = Image.fromarray(_eight_bits(np.asarray(image)))
        elif image.has_transparency_data:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        elif image.mode == "LAB":
            image = image.getchannel("L")
        return image if image.mode == mode else image.convert(mode)
    except Exception as error:  # Pillow's decoders raise errors of many kinds
        raise _damaged(error) from None


def _eight_bits(levels: Pixels) -> Pixels:
    """Cameras put 10 to 16 bits into a deep file, so go by the bits that are used."""
    levels = np.nan_to_num(levels).clip(0)
    brightest = float(levels.max())
    if levels.dtype.kind == "f" and brightest <= 1:
        return (levels * 255).round().astype(np.uint8)
    return (levels // (1 << max(0, int(brightest).bit_length() - 8))).astype(np.uint8)


def _damaged(error: Exception) -> InputError:
    return InputError(f"the picture is truncated or damaged ({' '.join(str(error).split())})")
