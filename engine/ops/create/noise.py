"""Random numbers. They follow from the seeds and the node's name, so every run and every saved copy agree."""

import zlib

import numpy as np

from engine.ir.spec import Spec
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute
from engine.opdef.samples import cells
from engine.ops.create.fill import Sized


def _stream(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"))


class RandomFill(Sized):
    seed: int = attribute("Chooses the random numbers.")
    seed2: int = attribute("A second seed, mixed with the first.")

    example = {"shape": (3, 4), "seed": 1}
    folds = False
    random = True

    def populate(self) -> None:
        self.entropy = self.seed % 2**64, self.seed2 % 2**64, _stream(self.node.name)

    def dtypes(self) -> str:
        return "float32"


class RandomStandardNormal(RandomFill):
    """Draws each cell from the bell curve with mean 0 and standard deviation 1. Generators start from such noise."""

    numpy = "y = np.random.default_rng(entropy).standard_normal(shape, np.float32)"
    aliases = "PyTorch randn, TensorFlow random.normal"

    def compute(self) -> np.ndarray:
        return np.random.default_rng(self.entropy).standard_normal(self.shape, np.float32)


class UniformReal(RandomFill):
    """Draws each cell evenly from 0 up to, but not including, 1. Compared with a chance, it makes a random mask."""

    numpy = "y = np.random.default_rng(entropy).random(shape, np.float32)"
    aliases = "PyTorch rand, TensorFlow random.uniform"

    def compute(self) -> np.ndarray:
        return np.random.default_rng(self.entropy).random(self.shape, np.float32)


class RandomNormal(Operator):
    """Draws noise from a bell curve, in the shape of its input. Variational autoencoders sample with it."""

    seed: float = attribute("Chooses the random numbers.")
    mean: float = attribute("The middle of the curve.")
    scale: float = attribute("Its standard deviation.")

    shape_rule = "The output has the shape of `like`, whose values are ignored."
    numpy = "y = mean + scale * np.random.default_rng(entropy).standard_normal(like.shape, np.float32)"
    aliases = "ONNX RandomNormalLike, PyTorch randn_like"
    example = {"like": cells(3, 4), "seed": 1, "mean": 5, "scale": 2}
    shape_only = ("like",)
    folds = False
    random = True

    def populate(self, like: Spec) -> None:
        self.entropy = int(np.float32(self.seed).view(np.uint32)), _stream(self.node.name)

    def dtypes(self, like: Spec) -> str:
        return "float32"

    def compute(self, like: np.ndarray) -> np.ndarray:
        return self.mean + self.scale * np.random.default_rng(self.entropy).standard_normal(like.shape, np.float32)
