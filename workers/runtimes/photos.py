"""Photos in a form that model providers accept. A scaled copy is only ever in memory."""

import base64
import io
from typing import NamedTuple

MEDIA_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")

# Anthropic scales anything longer down itself, and OpenAI's models use no more detail than this.
_LONGEST_SIDE = 1568
# Thirty photos of this size still fit in one request.
_MAX_BYTES = 700_000
# Bounds the memory that decoding takes. A JPEG is decoded at a fraction of its size, so it may be larger.
_MAX_PIXELS = 40_000_000
_PROVIDERS_MAX_BYTES = 3_750_000
_ORIENTATION = 0x0112


class Photo(NamedTuple):
    media_type: str
    base64: str


def prepare(content: bytes, media_type: str) -> Photo | None:
    """None if it is too large to send and cannot be scaled."""
    # Imported here to save memory in workers that never see a photo.
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "GIF", "WEBP")) as image:
            fits = max(image.size) <= _LONGEST_SIDE and len(content) <= _MAX_BYTES
            if (
                fits
                and image.getexif().get(_ORIENTATION, 1) == 1
                and not getattr(image, "is_animated", False)
            ):
                return _encode(content, Image.MIME[image.format or ""])
            image.draft("RGB", (_LONGEST_SIDE, _LONGEST_SIDE))
            if image.width * image.height > _MAX_PIXELS:
                return None
            upright = ImageOps.exif_transpose(image).convert("RGBA")
        upright.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        # JPEG has no transparency. A white background keeps dark text on a transparent one readable.
        flat = Image.new("RGB", upright.size, "white")
        flat.paste(upright, mask=upright)
        flat.save(scaled := io.BytesIO(), "JPEG", quality=80)
        return _encode(scaled.getvalue(), "image/jpeg")
    except Image.DecompressionBombError:
        return None
    except (OSError, ValueError, SyntaxError):
        # The provider may be able to read what Pillow cannot.
        return _encode(content, media_type) if len(content) <= _PROVIDERS_MAX_BYTES else None


def _encode(content: bytes, media_type: str) -> Photo:
    return Photo(media_type, base64.b64encode(content).decode())
