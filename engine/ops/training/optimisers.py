import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute
from engine.opdef.samples import constant, listed
from engine.ops.training.losses import require_one_value

_NESTEROV = "Step as if the momentum had already been applied once more, which damps overshooting."
_WEIGHTS = constant(listed([1, 2, 3]))
_ZEROS = constant(listed([0, 0, 0]))
_GRADIENT = listed([10, -20, 0])
_PLACEHOLDER = "\ny = np.zeros(1)  # a placeholder"


class Updating(Operator):
    """Gives variables new values for the rest of the run. The model's stored values do not change.

    Cells are paired in order, whatever the shapes: the converter reorders the axes of weights but not of moments.
    """

    shape_rule = (
        "The tensors have equally many cells, and each other input is one number. The output is a placeholder, [1]."
    )
    accepts = "f"

    def infer(self, variable: Spec, *others: Spec) -> Shape:
        for name, spec in zip(self.signature.names[1:], others):
            if name not in (*self.updates, "gradient", "value"):
                require_one_value(name, spec)
                continue
            template = "{node} updates the {cells} cells of {variable}, but its {input} {spec} has {size}"
            facts = {"cells": variable.size, "variable": variable, "input": name, "spec": spec, "size": spec.size}
            require(spec.size == variable.size, "update-size", template, **facts)
        return (1,)

    def updated(self, *values: np.ndarray) -> tuple[np.ndarray, ...]:
        """The output, then the variables in their own shapes. They are the first inputs."""
        return np.zeros(1), *(value.reshape(spec.shape) for value, spec in zip(values, self.inputs))


class Assign(Updating):
    """Stores a new value in a variable, for the nodes that run later. Adam keeps count of its steps this way."""

    numpy = "variable = value.reshape(variable.shape)" + _PLACEHOLDER
    aliases = "PyTorch Tensor.copy_, TensorFlow Variable.assign"
    example = {"variable": _WEIGHTS, "value": listed([7, 8, 9])}
    accepts = "fiub"
    same_dtype = ("variable", "value")
    updates = ("variable",)

    def compute(self, variable: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, ...]:
        return self.updated(value)


class ApplyMomentum(Updating):
    """One step of gradient descent with momentum: the weights move against a running sum of their gradients.

    Like a heavy ball, they gather speed down a steady slope and ride over noise.
    """

    use_nesterov: bool = attribute(_NESTEROV)

    numpy = (
        "velocity = momentum * velocity + gradient\n"
        "variable = variable - rate * (gradient + momentum * velocity if use_nesterov else velocity)" + _PLACEHOLDER
    )
    aliases = "ONNX Momentum, PyTorch optim.SGD, TensorFlow keras.optimizers.SGD"
    example = {
        "variable": _WEIGHTS,
        "velocity": constant(listed([10, 10, 10])),
        "rate": constant(listed(0.1)),
        "gradient": _GRADIENT,
        "momentum": constant(listed(0.5)),
    }
    updates = ("variable", "velocity")
    same_dtype = (*updates, "rate", "gradient", "momentum")

    def compute(
        self, variable: np.ndarray, velocity: np.ndarray, rate: np.ndarray, gradient: np.ndarray, momentum: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        velocity = velocity.ravel() * momentum.item() + gradient.ravel()
        step = velocity * momentum.item() + gradient.ravel() if self.use_nesterov else velocity
        return self.updated(variable.ravel() - rate.item() * step, velocity)


class Adam(Updating):
    """One step of the Adam optimiser, which gives each weight a step size of its own.

    `m` is a running mean of the gradient and `v` of its square, and the weight moves by about `rate × m / sqrt(v)`.
    Both start at 0, which `beta1_power` and `beta2_power`, the betas raised to the step's number, make up for.
    """

    use_nesterov: bool = attribute(_NESTEROV)

    numpy = (
        "m = beta1 * m + (1 - beta1) * gradient\n"
        "v = beta2 * v + (1 - beta2) * gradient**2\n"
        "step = beta1 * m + (1 - beta1) * gradient if use_nesterov else m\n"
        "corrected_rate = rate * np.sqrt(1 - beta2_power) / (1 - beta1_power)\n"
        "variable = variable - corrected_rate * step / (np.sqrt(v) + epsilon)" + _PLACEHOLDER
    )
    aliases = "ONNX Adam, PyTorch optim.Adam, TensorFlow keras.optimizers.Adam"
    example = {
        "variable": _WEIGHTS,
        "m": _ZEROS,
        "v": _ZEROS,
        "beta1_power": constant(listed(0.9)),
        "beta2_power": constant(listed(0.999)),
        "rate": constant(listed(0.1)),
        "beta1": constant(listed(0.9)),
        "beta2": constant(listed(0.999)),
        "epsilon": constant(listed(1e-8)),
        "gradient": _GRADIENT,
    }
    updates = ("variable", "m", "v")
    same_dtype = tuple(example)

    def compute(
        self,
        variable: np.ndarray,
        m: np.ndarray,
        v: np.ndarray,
        beta1_power: np.ndarray,
        beta2_power: np.ndarray,
        rate: np.ndarray,
        beta1: np.ndarray,
        beta2: np.ndarray,
        epsilon: np.ndarray,
        gradient: np.ndarray,
    ) -> tuple[np.ndarray, ...]:
        first = beta1_power.item()
        second = beta2_power.item()
        gradient = gradient.ravel()
        template = "{node} needs beta1_power below 1 and beta2_power of at most 1, but has {first} and {second}"
        require(first < 1 and second <= 1, "parameter-range", template, first=first, second=second)
        m = _moving_average(m.ravel(), gradient, beta1.item())
        v = _moving_average(v.ravel(), gradient * gradient, beta2.item())
        step = _moving_average(m, gradient, beta1.item()) if self.use_nesterov else m
        corrected_rate = rate.item() * (1 - second) ** 0.5 / (1 - first)
        return self.updated(variable.ravel() - corrected_rate * step / (np.sqrt(v) + epsilon.item()), m, v)


def _moving_average(old: np.ndarray, new: np.ndarray, decay: float) -> np.ndarray:
    return old * decay + new * (1 - decay)
