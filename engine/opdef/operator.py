"""The base of all operators. docs/architecture.md shows how to add one."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from inspect import CO_VARARGS
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from engine.base.errors import Deferred, Violation, require
from engine.format.schema import OPERATOR_NUMBERS, SchemaField, schema_fields
from engine.ir.graph import Node, Shape, Tensor
from engine.ir.interval import UNKNOWN, Interval
from engine.ir.spec import Spec
from engine.opdef.held import Held
from engine.opdef.links import Links
from engine.opdef.parameters import REQUIRED, ParameterDef

REGISTERED: dict[str, type["Operator"]] = {}
_NO_OPERANDS: Mapping[str, Spec] = {}
_KIND_WORDS = {"f": "floats", "i": "integers", "u": "unsigned integers", "b": "booleans", "O": "lists"}


class Signature(NamedTuple):
    """The data inputs, as `compute` names them. Inputs that hold parameters are not among them."""

    names: tuple[str, ...]
    required: int
    repeats: bool  # the last name stands for one or more inputs

    @staticmethod
    def of(compute: Callable[..., Any]) -> "Signature":
        code = compute.__code__  # `inspect.signature` is too slow to call for every operator at start-up
        named = code.co_argcount - 1  # without `self`
        required = named - len(compute.__defaults__ or ())
        if code.co_flags & CO_VARARGS:
            return Signature(code.co_varnames[1 : named + 2], required if named else 1, repeats=True)
        return Signature(code.co_varnames[1 : named + 1], required, repeats=False)

    def name(self, place: int) -> str:
        return self.names[min(place, len(self.names) - 1)] if self.repeats else self.names[place]


class Operator:
    """One node on its way through the three stages.

    - `populate(*specs)` turns stored parameters into those that the kernel uses, by setting attributes.
    - `infer(*specs)` gives the output's shape, or a list of them, with None for one that depends on the data.
    - `compute(*arrays)` gives the output, or a tuple of them. It never writes to its arguments.

    A subclass that is named after an operator of the format registers itself, and its docstring is the lesson.
    """

    # The lesson
    shape_rule: ClassVar[str]
    numpy: ClassVar[str]  # statements that set `y` (or `y0`, `y1`, ...) from the inputs and populated parameters
    aliases: ClassVar[str] = ""  # "ONNX Conv, PyTorch nn.Conv2d, TensorFlow nn.conv2d"
    # Further aliases, each with the parameters (or inputs' shapes) that turn the example into what it names.
    modes: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    example: ClassVar[Mapping[str, Any]]  # a Sample (or a list) per input, parameters by name, and `outputs` if not 1

    # Rules that are checked before `populate`
    output_counts: ClassVar[Sequence[int] | None] = None  # where `infer` does not settle it alone
    accepts: ClassVar[str] = "fiub"  # numpy's kinds of dtype, for the first input
    same_dtype: ClassVar[Sequence[str]] = ()  # inputs whose dtypes must agree
    ranks: ClassVar[Mapping[str, int]] = {}

    # How values flow
    moves: Sequence[str] = ()  # inputs whose cells are only copied; `populate` may set it where parameters decide
    shape_only: ClassVar[Sequence[str]] = ()  # inputs whose values are ignored
    updates: ClassVar[Sequence[str]] = ()  # variables whose new values `compute` returns after its outputs
    folds: ClassVar[bool] = True  # whether small results are computed during inference
    raw: ClassVar[bool] = False  # takes int8 and float16 as they are stored, where others get real values in float32

    # What generic code asks instead of naming an operator
    calls: ClassVar[bool] = False  # enters the subgraph of its first input, a function value
    subgraph_parameter: ClassVar[str | None] = None  # the attribute with the number of a subgraph that it refers to
    random: ClassVar[bool] = False  # two nodes with the same parameters and inputs give different values
    makes_handle: ClassVar[bool] = False  # its result is neither an array nor a list, and files label it float32
    adapts: ClassVar[bool] = False  # converters insert it to change the layout or the precision of the same values
    legacy_channel_axes: ClassVar[Mapping[int, int]] = {}  # by input position, the axis of its scales before 1.8

    # Quantisation and float16
    bias_position: ClassVar[int | None] = None  # of an input whose scale is that of the two before it, multiplied
    float_results: ClassVar[bool] = False  # its results are float32 even where its inputs are quantised
    fits_scale: ClassVar[bool] = False  # it chooses its result's scale during the run
    float16_inside: Any = False  # in a float16 run `compute` gets float16, since it can overflow on the way
    # A method that takes the output's scale and `Quantised` inputs, and gives steps from the output's zero point.
    compute_int8: Any = None

    # What its results can be
    value_range: Any = None  # a method that takes an Interval per data input, and gives one for the first output
    fills_zeros: ClassVar[bool] = False  # besides the cells that it moves, its result may hold zeros
    gives_indices: ClassVar[bool] = False  # its integer results are positions or sizes, and never negative
    ignores_scale: ClassVar[bool] = False  # x times k, with `epsilon` times k², gives the same first result

    # What the axes are
    layouts: ClassVar[Sequence[str]] = ()  # of the first inputs, such as "NHWC"; the output has the first one's
    keeps_axes: ClassVar[bool] = True  # whether an output with as many axes as its input has the same ones

    # Derived from the subclass
    kind: ClassVar[str]
    family: ClassVar[str]
    parameters: ClassVar[dict[str, ParameterDef]] = {}
    attribute_fields: ClassVar[dict[str, SchemaField | None]]  # by parameter, the schema field that can hold it
    signature: ClassVar[Signature]
    _operand_parameters: ClassVar[dict[str, ParameterDef]]

    compute: Callable[..., Any]
    # For `spell`'s purpose, where a cell is rescaled by statistics of its group: a method that takes the cell's own
    # value and, per data input, the values that it reads, and gives a `Working`.
    working: Any = None
    rows_read: Any = None  # a method that takes the other inputs, and gives the rows of the first that count, or None
    # Like `specialised`, where all data inputs but the first are constants: a method that takes a function which reads
    # those, and gives a function of the first alone.
    with_weights: Any = None
    calibrate: Any = None  # a method that takes the model's tensors, for an operator that needs their scales
    abstract_eval: Any = None  # a method that takes the specs, and gives what inference knows of a list or a function

    def __init_subclass__(cls) -> None:
        declared = {name: value for name, value in vars(cls).items() if isinstance(value, ParameterDef)}
        for name in declared:
            delattr(cls, name)
        cls.parameters = {}
        for base in reversed(cls.__bases__):
            if issubclass(base, Operator):
                cls.parameters |= base.parameters
        cls.parameters |= declared
        if cls.__name__ not in OPERATOR_NUMBERS:  # a base that several operators share
            return
        cls.kind = cls.__name__
        cls.family = cls.__module__.split(".")[2]
        cls.signature = Signature.of(cls.compute)
        cls._operand_parameters = {
            name: parameter for name, parameter in cls.parameters.items() if parameter.positions is not None
        }
        fields = schema_fields(cls.kind)
        cls.attribute_fields = {
            name: fields.get(name if parameter.stored_as is None else parameter.stored_as)
            for name, parameter in cls.parameters.items()
        }
        REGISTERED[cls.kind] = cls

    @classmethod
    @lru_cache(1024)
    def operand_positions(cls, input_count: int) -> Mapping[str, int]:
        found = ((name, parameter.position(input_count)) for name, parameter in cls._operand_parameters.items())
        return {name: position for name, position in found if position is not None and position < input_count}

    @classmethod
    def input_names(cls, input_count: int) -> list[str]:
        """What each input of a node is called, parameters included."""
        operands = {position: name for name, position in cls.operand_positions(input_count).items()}
        data = [position for position in range(input_count) if position not in operands]
        known = len(data) if cls.signature.repeats else len(cls.signature.names)
        names = operands | {position: cls.signature.name(place) for place, position in enumerate(data[:known])}
        return [names.get(position, f"input{position}") for position in range(input_count)]

    def __init__(self, node: Node, specs: Sequence[Spec]) -> None:
        """Find each parameter's value. Nothing is checked yet, but for the types of those that come as tensors."""
        self._node = node
        self._waiting = False
        # Most operators have no operands and allocate nothing here, which spares a large graph garbage collections.
        self._operands: Mapping[str, Spec] = _NO_OPERANDS
        self._positions: Sequence[int] = range(len(specs))
        self._inputs = specs
        if self._operand_parameters:
            operands = self.operand_positions(len(specs))
            self._operands = {name: specs[position] for name, position in operands.items()}
            self._positions = [position for position in self._positions if position not in operands.values()]
            self._inputs = [specs[position] for position in self._positions]
        fields = self.attribute_fields
        for name, parameter in self.parameters.items():
            if name not in self._operands:
                setattr(self, name, parameter.from_attribute(fields[name], node.attributes))
                continue
            try:
                setattr(self, name, parameter.from_tensor(name, self._operands[name]))
            except Deferred:
                self._waiting = True

    def moved_to(self, node: Node, specs: Sequence[Spec]) -> "Operator":
        """A copy for a node that has the same attributes, and whose specs differ only in which tensors they are."""
        copy = object.__new__(type(self))
        copy.__dict__ = self.__dict__.copy()
        copy._node = node
        copy._inputs = specs
        if self._operands:
            copy._operands = {name: specs[position] for name, position in self.operand_positions(len(specs)).items()}
            copy._inputs = [specs[position] for position in self._positions]
        return copy

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            # Unknown operands, and whatever `populate` did not reach, defer the rule that reads them.
            raise Deferred if vars(self).get("_waiting") and not name.startswith("_") else AttributeError(name)

    @property
    def node(self) -> Node:
        return self._node

    @property
    def inputs(self) -> Sequence[Spec]:
        """The data inputs."""
        return self._inputs

    @property
    def positions(self) -> Sequence[int]:
        """Where the data inputs stand among the node's inputs."""
        return self._positions

    @property
    def operands(self) -> Mapping[str, Spec]:
        """The parameters that this node has in input tensors."""
        return self._operands

    @property
    def waiting(self) -> bool:
        """Whether a parameter or shape is still unknown, so that a run has to populate the node again."""
        return self._waiting

    @property
    def populated(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_") and name != "moves"}

    def settled(self) -> "Operator":
        """Itself or, while `waiting`, a copy in which unset attributes also defer, since `populate` may set them."""
        if not self._waiting:
            return self
        attributes = self.parameters.keys() - self._operand_parameters.keys()
        copy = object.__new__(type(self))
        for name, value in vars(self).items():
            if value is not None or name not in attributes:
                setattr(copy, name, value)
        return copy

    def shapes(self) -> list[Shape | None]:
        """Check the declared rules, populate and infer."""
        self._check_inputs()
        self._check_parameters()
        count = len(self._node.outputs)
        try:
            for place, spec in enumerate(self._inputs if self.ranks else ()):
                _require_rank(self.signature.name(place), spec, self.ranks)
            self.populate(*self._inputs)
            inferred = self.infer(*self._inputs)
        except Deferred:
            self._waiting = True
            require(count or self.output_counts, "output-count", "{node} makes an output, but the file lists none")
            return [None] * count
        shapes = inferred if isinstance(inferred, list) else [inferred]
        if len(shapes) != count and not (self.output_counts and count < len(shapes)):
            template = "{node} makes {made} output(s), but the file lists {count}"
            raise Violation("output-count", template, {"made": len(shapes), "count": count})
        return shapes[:count]

    def _check_inputs(self) -> None:
        names, required, repeats = self.signature
        given = len(self._inputs)
        outputs = len(self._node.outputs)
        if given < required or (given > len(names) and not repeats):
            template = "{node} has {count} input(s), but {kind} takes {names}"
            wanted = [name if place < required else f"optionally {name}" for place, name in enumerate(names)]
            wanted += [f"{name} (a parameter)" for name in self._operand_parameters]
            facts = {"count": len(self._node.inputs), "kind": self.kind, "names": ", ".join(wanted) or "none"}
            raise Violation("input-count", template, facts)
        if self.output_counts and outputs not in self.output_counts:
            made = " or ".join(map(str, self.output_counts))
            raise Violation(
                "output-count", "{node} makes {made} output(s), not {count}", {"made": made, "count": outputs}
            )
        if given and self._inputs[0].dtype.kind not in self.accepts:
            x = self._inputs[0]
            kinds = " or ".join(_KIND_WORDS[kind] for kind in self.accepts)
            raise Violation(
                "input-type", "{node} works on {kinds}, but {x} is {dtype}", {"kinds": kinds, "x": x, "dtype": x.dtype}
            )
        if self.same_dtype and len({spec.dtype for spec in self._inputs}) > 1:
            alike = [spec for place, spec in enumerate(self._inputs) if self.signature.name(place) in self.same_dtype]
            for other in alike[1:]:
                if other.dtype != alike[0].dtype:
                    template = "{node} needs one dtype, but gets {dtype} from {first} and {other_dtype} from {other}"
                    facts = {"first": alike[0], "dtype": alike[0].dtype, "other": other, "other_dtype": other.dtype}
                    raise Violation("same-dtype", template, facts)

    def _check_parameters(self) -> None:
        values = vars(self)
        for name, parameter in self.parameters.items():
            if name in values:
                if values[name] is None and parameter.default is REQUIRED:
                    source = "an attribute" if parameter.positions is None else "an input"
                    template = "{node} has no {parameter}, which it needs as {source}"
                    raise Violation("missing-parameter", template, {"parameter": name, "source": source})
                parameter.check(name, self.attribute_fields[name], values[name])

    # These take the data inputs under the subclass's own names. tools/mypy_operators.py matches them with `compute`.

    def populate(self, *specs: Any, **_: Any) -> None:
        """By default the kernel uses the parameters as they are stored."""

    def infer(self, *specs: Any, **_: Any) -> Shape | list[Any] | None:
        return specs[0].shape

    def dtypes(self, *specs: Any, **_: Any) -> Any:
        """One dtype for all outputs, or a list. It is asked even while shapes are unknown."""
        return specs[0].dtype

    def specialised(self) -> Callable[..., np.ndarray] | None:
        """`compute` for float32 arrays of the inferred shapes, with whatever those decide settled once for all runs.

        It must give a new array, since a later node may write over that.
        """
        return None

    def inherit(self, earlier: Any) -> None:
        """Take over caches from an earlier instance, where an edit or a run populates the node again."""

    def output_format(self) -> str:
        """The format label, which travels with the data as it does in the runtime."""
        return self._inputs[0].format if self._inputs else "NHWC"

    def output_layout(self) -> str:
        """What the axes of a four-axis output are, or nothing."""
        if self.layouts:
            return self.layouts[0]
        for spec in self._inputs if self.keeps_axes else ():
            if spec.layout and not spec.constant:
                return spec.layout
        return ""

    def links(self, *arrays: Any, **_: Any) -> Sequence[Links | None] | None:
        """Per data input, how its axes are tied to those of output 0. None stands for the whole input.

        It reads only the arrays' shapes.
        """
        return None

    def as_numpy(self) -> str:
        """`numpy` for this node, where its parameters choose or add statements."""
        return self.numpy

    def spell(self, *numbers: Any, **_: Any) -> str | None:
        """The formula of one output cell, given the cells that it reads: a list of numerals per input, in C order."""
        return None

    def spell_at(self, cell: Shape, *numbers: Sequence[str]) -> str | None:
        """Like `spell`, for an operator whose formula depends on the output cell's position."""
        return self.spell(*numbers)

    def padding(self) -> Sequence[tuple[int, int]] | None:
        """The cells added before and after each axis of the first input."""
        return None

    def window(self) -> Sequence[tuple[int, int]] | None:
        """The start and size, on each axis of the first input, of the one block that is cut out."""
        return None

    def held_sizes(self) -> Sequence[Held]:
        """The parameters into which an exporter may have written a size of the model's inputs."""
        return ()

    def multiply_adds(self, output: Shape) -> int:
        return 0

    def extra_cells(self, output: Shape) -> int:
        """An estimate of the cells that the kernel touches besides its inputs and outputs, for the limits of a run."""
        return 0

    @classmethod
    def scale_axis(cls, tensors: Sequence[Tensor], node: Node, position: int) -> int:
        """The axis along which an input's scales lie, if it has one per channel."""
        return 0

    @classmethod
    def first_scale_axis(cls, node: Node, position: int) -> int:
        """The same for files before 1.6, and for those that name no version."""
        return 0

    def int8_bounds(self, scale: np.ndarray, zero_point: np.ndarray) -> Interval | None:
        """The real values to which `compute_int8` is clipped, or None if it cannot make an output of this scale."""
        return UNKNOWN


def _require_rank(name: str, spec: Spec, ranks: Mapping[str, int]) -> None:
    if name in ranks and spec.rank != ranks[name]:
        template = "{node} needs {rank} axes in its input {input}, but {spec} has {actual}: {shape}"
        facts = {"rank": ranks[name], "input": name, "spec": spec, "actual": spec.rank, "shape": spec.shape}
        raise Violation("input-rank", template, facts)


def as_list(dtypes: Any, count: int) -> list[np.dtype]:
    """One dtype per output, from what `Operator.dtypes` returns."""
    return [np.dtype(dtype) for dtype in dtypes[:count]] if isinstance(dtypes, list) else [np.dtype(dtypes)] * count
