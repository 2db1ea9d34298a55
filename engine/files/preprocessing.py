"""How a picture's pixels become the numbers that a model was trained on."""

from typing import Literal, NamedTuple

import numpy as np

from engine.base.errors import UsageError


class Preprocessing(NamedTuple):
    """(pixel * scale - mean) / deviation, for pixels from 0 to 255. Per-channel values are in the model's order."""

    scale: float = 1 / 255
    mean: tuple[float, ...] = (0.0,)
    deviation: tuple[float, ...] = (1.0,)
    order: Literal["RGB", "BGR"] = "RGB"
    resize: Literal["stretch", "crop"] = "stretch"

    def scaled(self, pixels: np.ndarray) -> np.ndarray:
        """For pixels with their channels last."""
        channels = pixels.shape[-1]
        for what, values in (("mean", self.mean), ("deviation", self.deviation)):
            if len(values) not in (1, channels):
                raise UsageError(f"The {what} has {len(values)} values, but the input has {channels} channel(s).")
        with np.errstate(all="ignore"):
            real = ((pixels * float(self.scale) - np.array(self.mean)) / np.array(self.deviation)).astype(np.float32)
        if not np.isfinite(real).all():
            raise UsageError("The scale, mean and deviation must be finite numbers, and no deviation may be 0.")
        return real

    def unscaled(self, real: np.ndarray) -> np.ndarray:
        """The pixels that give these values."""
        return (real * np.array(self.deviation, np.float32) + np.array(self.mean, np.float32)) / (self.scale or 1)

    def scales_like(self, other: "Preprocessing") -> bool:
        return (self.scale, self.mean, self.deviation) == (other.scale, other.mean, other.deviation)

    def __str__(self) -> str:
        def listed(values: tuple[float, ...]) -> str:
            return ", ".join(f"{value:g}" for value in values)

        named = (name for name, preset in PRESETS.items() if preset.scales_like(self))
        return next(named, f"scale {self.scale:g}, mean {listed(self.mean)}, deviation {listed(self.deviation)}")


PRESETS = {
    "0 to 1": Preprocessing(),
    "-1 to 1": Preprocessing(mean=(0.5,), deviation=(0.5,)),
    "ImageNet": Preprocessing(mean=(0.485, 0.456, 0.406), deviation=(0.229, 0.224, 0.225)),
    "Caffe BGR": Preprocessing(scale=1.0, mean=(103.939, 116.779, 123.68), order="BGR"),
    "raw 0 to 255": Preprocessing(scale=1.0),
}
