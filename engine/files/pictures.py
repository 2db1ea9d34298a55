"""A picture as a model's input."""

import io
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from engine.base.errors import UsageError
from engine.files import limits
from engine.files.file import File
from engine.files.fitting import described
from engine.files.layout import FIRST, LAST, picture_layout
from engine.files.preprocessing import PRESETS, Preprocessing
from engine.inference.precision import quant_params_of
from engine.ir.graph import Key, Tensor
from engine.ir.quantisation import QuantParams, scale_words
from engine.model.model import Model
from engine.sizing.assumed import at_assumed_sizes

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TIFF", "PPM")  # some of the others start outside programs
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_DAMAGE = (OSError, ValueError, TypeError, LookupError, SyntaxError, EOFError, ArithmeticError, struct.error)


class Picture(NamedTuple):
    array: np.ndarray
    preview: np.ndarray  # uint8, [height, width, channels], in RGB order
    note: str
    preprocessing: Preprocessing


def picture_axes(tensor: Tensor) -> tuple[int, int, int] | None:
    """Where an input has its height, width and channels, or None if no picture fits it."""
    return {None: None, LAST: (-3, -2, -1), FIRST: (-2, -1, -3)}[picture_layout(tensor)]


def usual_preprocessing(model: Model, name: Key) -> Preprocessing:
    """0 to 1, but for a quantised input the preset whose range is nearest to the one that it was calibrated on."""
    tensor = model.input(name)
    quant_params = quant_params_of(model, tensor.index)
    axes = picture_axes(tensor)
    if quant_params is None or quant_params.axis is not None or axes is None:
        return PRESETS["0 to 1" if tensor.dtype.kind == "f" else "raw 0 to 255"]
    low, high = quant_params.real(np.array([np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max]))
    channels = 3 if (tensor.shape or ())[axes[2]] == 3 else 1

    def distance(preset: Preprocessing) -> float:
        ends = preset.scaled(np.array([[0] * channels, [255] * channels]))
        return float(abs(ends.min() - low) + abs(ends.max() - high))

    return min((preset for preset in PRESETS.values() if len(preset.mean) <= channels), key=distance)


def _chosen(model: Model, name: Key, wish: Preprocessing | Mapping[str, Any] | None) -> Preprocessing:
    """Single fields change the input's usual preprocessing, but a scaling of the user's own starts from 0 to 1."""
    if isinstance(wish, Preprocessing):
        return wish
    fields = dict(wish or {})
    own_scaling = fields.keys() & {"scale", "mean", "deviation"}
    return (Preprocessing() if own_scaling else usual_preprocessing(model, name))._replace(**fields)


def read_picture(
    file: File, model: Model, name: Key, preprocessing: Preprocessing | Mapping[str, Any] | None = None
) -> Picture:
    """Dynamic axes get the sizes that a run assumes, and every place in a batch gets the same picture."""
    tensor = at_assumed_sizes(model).input(name)
    shape = tensor.shape or ()
    axes = picture_axes(tensor)
    if axes is None or tensor.dtype.kind not in "fiu":
        wanted = "a height, a width and 1, 3 or 4 channels"
        raise UsageError(f"{tensor.name} is {described(tensor.dtype, shape)}, but a picture needs {wanted}.")
    height, width, channels = (shape[axis] for axis in axes)
    batch = shape[0] if len(shape) == 4 else 1
    _require_pixels(tensor.name, width * batch, height)
    how = _chosen(model, name, preprocessing)
    image = _opened(file, _MODES[channels])
    if how.resize == "crop":
        side = min(image.width / width, image.height / height)
        left, top = max(image.width - side * width, 0) / 2, max(image.height - side * height, 0) / 2
        box = (left, top, image.width - left, image.height - top)
    else:
        box = (0, 0, image.width, image.height)
    preview = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, box)).reshape(height, width, channels)
    pixels = preview[..., [2, 1, 0, 3][:channels]] if how.order == "BGR" and channels > 1 else preview
    values, scaling = _numbers(pixels, tensor, quant_params_of(model, tensor.index), how)
    array = np.broadcast_to(np.moveaxis(values, -1, axes[2]), shape).copy()
    done = ["grey" if channels == 1 else how.order, scaling]
    if image.size != (width, height):
        done.insert(0, f"{'cropped' if how.resize == 'crop' else 'stretched'} from {image.width}x{image.height}")
    if batch > 1:
        done.append(f"repeated {batch} times")
    note = f"{file.name} gives {tensor.name} {described(array.dtype, shape)}; {'; '.join(done)}."
    return Picture(array, preview, note, how)


def _numbers(
    pixels: np.ndarray, tensor: Tensor, quant_params: QuantParams | None, how: Preprocessing
) -> tuple[np.ndarray, str]:
    if quant_params and quant_params.axis is None:
        words = f"{how}, quantised in steps of {scale_words(float(quant_params.scales))}"
        return quant_params.quantised(how.scaled(pixels), tensor.dtype), words
    if tensor.dtype.kind == "f":
        return how.scaled(pixels).astype(tensor.dtype), str(how)
    shift = 128 if tensor.dtype == np.int8 else 0
    words = f"unscaled pixels from {-shift} to {255 - shift}, since the input takes whole numbers"
    return (pixels.astype(np.int16) - shift).astype(tensor.dtype), words


def _require_pixels(name: str, width: int, height: int) -> None:
    if width * height > limits.PICTURE_PIXELS:
        raise UsageError(f"{name} has {width:,}x{height:,} pixels, over the limit of {limits.PICTURE_PIXELS:,}.")


def _opened(file: File, mode: str) -> Image.Image:
    """As a viewer shows it: upright, in 8 bits, and with white behind what is transparent."""
    try:
        image: Image.Image = Image.open(io.BytesIO(file.read()), formats=_FORMATS)
        _require_pixels(file.name, *image.size)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "F":
            raise UsageError(f"{file.name} holds floats, whose range is not known: save them as an .npy.")
        if image.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them
            image = Image.fromarray(((np.asarray(image, np.int32).clip(0, 65535) + 128) // 257).astype(np.uint8))
        if image.has_transparency_data and mode != "RGBA":
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert(mode)
    except UsageError:
        raise
    except Image.DecompressionBombError as error:
        raise UsageError(f"{file.name} has more pixels than the limit of {limits.PICTURE_PIXELS:,}.") from error
    except _DAMAGE as error:
        kinds = ", ".join(_FORMATS)
        raise UsageError(f"{file.name} ({file.size:,} bytes) is damaged, cut short or none of {kinds}.") from error
