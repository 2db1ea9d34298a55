"""Layers that read a sequence one step at a time, and carry a state from step to step."""

import math

import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import Sample, constant, digits, listed

State = tuple[np.ndarray, ...]

_EACH_STEP = """\
sigmoid = lambda v: 1 / (1 + np.exp(-v))
y0 = np.zeros((len(x), *h.shape))
{}
for d in range(len(w)):
    for t in reversed(range(len(x))) if d else range(len(x)):
        from_x = x[t] @ w[d].T + bias[d].reshape(2, -1).sum(axis=0)
{}
        y0[t, d] = y1[d]"""


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _small(*shape: int) -> Sample:
    return constant(Sample(shape, pattern="listed", numbers=(0.5, -0.25, 0.25, -0.5, 0.75)))


class _Recurrent(Operator):
    bidirectional: bool = attribute("Also read the sequence backwards, with a second set of weights.")

    accepts = "f"
    same_dtype = ("x", "w", "r", "bias", "h", "c")
    ranks = {"x": 3, "w": 3, "r": 3}
    _gates: int

    def populate(self, x: Spec, w: Spec, r: Spec, bias: Spec, *states: Spec) -> None:
        self.seq_len, self.batch, self.input_size = x.shape
        self.hidden_size = r.shape[2]
        directions = 2 if self.bidirectional else 1
        template = "{node} gets {width} features per step from {x}, but its weights {w} expect {expected}"
        require(x.shape[2] == w.shape[2], "inner-size", template, width=x.shape[2], x=x, w=w, expected=w.shape[2])
        require(r.size, "empty-weights", "{node} has no weights: {w} has the shape {shape}", w=r, shape=r.shape)
        rows = self._gates * self.hidden_size
        self._state = (directions, self.batch, self.hidden_size)
        wanted: list[tuple[Spec, Shape]] = [(spec, (directions, rows, spec.shape[2])) for spec in (r, w)]
        wanted += [(bias, (directions, 2 * rows)), *((state, self._state) for state in states)]
        template = (
            "{node} runs {directions} direction(s) with batch {batch} and hidden size {hidden},"
            " so {spec} must be {expected}, not {shape}"
        )
        facts = dict(zip(("directions", "batch", "hidden"), self._state))
        for spec, shape in wanted:
            fits = spec.shape == shape or (directions == 1 and spec.shape == shape[1:])
            require(fits, "recurrent-shape", template, spec=spec, expected=shape, shape=spec.shape, **facts)

    def infer(self, x: Spec, w: Spec, r: Spec, bias: Spec, *states: Spec) -> list[Shape]:
        return [(self.seq_len, *self._state), *[self._state] * len(states)]

    def _step(self, from_x: np.ndarray, r: np.ndarray, r_bias: np.ndarray, *state: np.ndarray) -> State:
        """One step's output, then the new states. `from_x` already includes `r_bias`."""
        raise NotImplementedError

    def _unrolled(
        self,
        x: np.ndarray,
        w: np.ndarray,
        r: np.ndarray,
        bias: np.ndarray,
        *states: np.ndarray,
        lengths: Shape | None = None,
    ) -> State:
        """Every step's output, and then each state after the last step."""
        limits.reserve((self.seq_len, self.batch, w.shape[1]), x.itemsize)
        y = np.empty((self.seq_len, *self._state), x.dtype)
        finals = [state.reshape(self._state).copy() for state in states]
        for direction, biases in enumerate(bias.reshape(len(w), 2, -1) if y.size else ()):
            from_x = np.tensordot(x, w[direction].T, 1) + biases.sum(axis=0)
            state = [final[direction] for final in finals]
            weights = np.ascontiguousarray(r[direction].T)
            for step in reversed(range(self.seq_len)) if direction else range(self.seq_len):
                results = self._step(from_x[step], weights, biases[1], *state)
                if lengths:  # past its end a sequence outputs zeros and keeps its state
                    running = np.greater(lengths, step)[:, None]
                    results = tuple(
                        np.where(running, new, old) for new, old in zip(results, [np.zeros_like(state[0]), *state])
                    )
                y[step, direction], *state = results
            for final, last in zip(finals, state):
                final[direction] = last
        return y, *finals

    def multiply_adds(self, output: Shape) -> int:
        return math.prod(output) * self._gates * (self.input_size + self.hidden_size)

    def extra_cells(self, output: Shape) -> int:
        """Each step reads the recurrent weights again, and takes about 20 numpy calls."""
        return self.seq_len * (self.inputs[2].size + 20 * limits.PASS_CELLS)


class LSTM(_Recurrent):
    """Reads a sequence with a memory `c` that gates write to, erase and read out as the hidden state `h`.

    `x` is [steps, batch, features]. The rows of `w` (for `x`) and `r` (for `h`) hold the input, output, forget and cell
    gates in turn, and `bias` has those for `w` and then those for `r`. The memory is only scaled and added to, so it
    can last for many steps: speech, text and sensor models use it for that.
    """

    zoneout_cell: float = attribute("The share of the old memory that is kept at each step, whatever the gates say.")
    zoneout_hidden: float = attribute("The share of the old hidden state that is carried on to the next step.")

    shape_rule = (
        "[steps, batch, features] gives every hidden state, [steps, directions, batch, hidden], and the last `h` and"
        " `c`, each [directions, batch, hidden]."
    )
    numpy = _EACH_STEP.format(
        "y1, y2 = h.copy(), c.copy()",
        """\
        write, read, keep, new = np.split(from_x + y1[d] @ r[d].T, 4, axis=1)
        y2[d] = sigmoid(keep) * y2[d] + sigmoid(write) * np.tanh(new)
        y1[d] = sigmoid(read) * np.tanh(y2[d])""",
    )
    aliases = "ONNX LSTM, PyTorch nn.LSTM, TensorFlow keras.layers.LSTM"
    example = {
        "x": digits(3, 2, 2, low=-2, high=2),
        "w": _small(1, 8, 2),
        "r": _small(1, 8, 2),
        "bias": _small(1, 16),
        "h": listed([[[0, 0], [0, 0]]]),
        "c": listed([[[0, 0], [0, 0]]]),
        "outputs": 3,
    }
    _gates = 4

    def compute(
        self, x: np.ndarray, w: np.ndarray, r: np.ndarray, bias: np.ndarray, h: np.ndarray, c: np.ndarray
    ) -> State:
        return self._unrolled(x, w, r, bias, h, c)

    def _step(self, from_x: np.ndarray, r: np.ndarray, r_bias: np.ndarray, *state: np.ndarray) -> State:
        h, c = state
        gates = (from_x + h @ r).reshape(self.batch, 4, -1).swapaxes(0, 1)
        write, read, keep = _sigmoid(gates[:3])
        memory = keep * c + write * np.tanh(gates[3])
        output = read * np.tanh(memory)
        return output, _zoneout(output, h, self.zoneout_hidden), _zoneout(memory, c, self.zoneout_cell)


def _zoneout(new: np.ndarray, old: np.ndarray, share: float) -> np.ndarray:
    return new + share * (old - new) if share else new


class GRU(_Recurrent):
    """Reads a sequence with one state `h`, which an update gate blends with a new candidate at each step.

    `x` is [steps, batch, features]. The rows of `w` (for `x`) and `r` (for `h`) hold the update gate, the reset gate
    and the candidate in turn. The reset gate scales `h` before `r` is applied. It does an LSTM's job with three
    quarters of the weights.
    """

    lengths: Shape = operand(5, "How many steps of each sequence are real. The rest give zeros.", default=None, least=0)
    linear_before_reset: int = attribute(
        "If not 0, the reset gate scales `h` after `r` and its bias, as PyTorch does. Only HarmonyOS has it."
    )

    shape_rule = (
        "[steps, batch, features] gives every state, [steps, directions, batch, hidden], and the last one,"
        " [directions, batch, hidden]."
    )
    numpy = _EACH_STEP.format(
        "y1 = h.copy()",
        """\
        (xu, xr, xn), (ru, rr, rn) = np.split(from_x, 3, axis=1), np.split(r[d], 3)
        update, reset = sigmoid(xu + y1[d] @ ru.T), sigmoid(xr + y1[d] @ rr.T)
        bn = np.split(bias[d], 6)[5]
        from_h = reset * (y1[d] @ rn.T + bn) - bn if linear_before_reset else (reset * y1[d]) @ rn.T
        y1[d] = update * y1[d] + (1 - update) * np.tanh(xn + from_h)""",
    )
    aliases = "ONNX GRU, PyTorch nn.GRU, TensorFlow keras.layers.GRU"
    example = {
        "x": digits(4, 1, 2, low=-2, high=2),
        "w": _small(1, 6, 2),
        "r": _small(1, 6, 2),
        "bias": _small(1, 12),
        "h": listed([[[0, 0]]]),
        "outputs": 2,
    }
    _gates = 3

    def compute(self, x: np.ndarray, w: np.ndarray, r: np.ndarray, bias: np.ndarray, h: np.ndarray) -> State:
        template = "{node} needs one length for each of its {batch} sequences, but has {value}"
        fits = self.lengths is None or len(self.lengths) in (1, self.batch)
        require(fits, "parameter-length", template, batch=self.batch, value=self.lengths)
        return self._unrolled(x, w, r, bias, h, lengths=self.lengths)

    def _step(self, from_x: np.ndarray, r: np.ndarray, r_bias: np.ndarray, *state: np.ndarray) -> State:
        h = state[0]
        split = 2 * self.hidden_size
        update, reset = _sigmoid(from_x[:, :split] + h @ r[:, :split]).reshape(self.batch, 2, -1).swapaxes(0, 1)
        if self.linear_before_reset:
            from_h = reset * (h @ r[:, split:] + r_bias[split:]) - r_bias[split:]
        else:
            from_h = (reset * h) @ r[:, split:]
        candidate = np.tanh(from_x[:, split:] + from_h)
        h = candidate + update * (h - candidate)
        return h, h
