"""Pictures that a web page carries within itself."""

import base64
import io

from PIL import Image


def picture_bytes(image: Image.Image, kind: str = "png") -> bytes:
    """Quickly made rather than small."""
    file = io.BytesIO()
    image.save(file, kind, compress_level=1)
    return file.getvalue()


def data_url(image: Image.Image, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture_bytes(image, kind)).decode()}"
