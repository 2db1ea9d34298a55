"""The base of all operators. docs/architecture.md shows how to add one."""

from collections.abc import Callable, Mapping, Sequence
from inspect import CO_VARARGS
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from engine.base.errors import Deferred, Violation, require
from engine.format.schema import OPERATOR_NUMBERS, SchemaField, schema_fields
from engine.ir.graph import Node, Shape
from engine.ir.spec import Spec
from engine.opdef.links import Links
from engine.opdef.parameters import REQUIRED, ParameterDef

REGISTERED: dict[str, type["Operator"]] = {}
_KIND_WORDS = {"f": "floats", "i": "integers", "u": "unsigned integers", "b": "booleans", "O": "lists"}


class Signature(NamedTuple):
    """The data inputs, as `compute` names them. Inputs that hold parameters are not among them."""

    names: tuple[str, ...]
    required: int
    repeats: bool  # the last name stands for one or more inputs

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
    example: ClassVar[Mapping[str, Any]]  # a Sample (or a list) per input, parameters by name, and `outputs` if not 1

    # Rules that are checked before `populate`
    output_counts: ClassVar[Sequence[int] | None] = None  # where `infer` does not settle it alone
    accepts: ClassVar[str] = "fiub"  # numpy's kinds of dtype, for the first input
    same_dtype: ClassVar[Sequence[str]] = ()  # inputs whose dtypes must agree
    ranks: ClassVar[Mapping[str, int]] = {}

    # How values flow
    moves: ClassVar[Sequence[str]] = ()  # inputs whose cells are only copied, which makes their sources exact
    shape_only: ClassVar[Sequence[str]] = ()  # inputs whose values are ignored
    updates: ClassVar[Sequence[str]] = ()  # variables whose new values `compute` returns after its outputs
    folds: ClassVar[bool] = True  # whether small results are computed during inference
    raw: ClassVar[bool] = False  # takes int8 and float16 as they are stored, where others get real values in float32

    # Derived from the subclass
    kind: ClassVar[str]
    family: ClassVar[str]
    fields: ClassVar[dict[str, ParameterDef]] = {}
    attribute_slots: ClassVar[dict[str, SchemaField | None]]  # the attribute that can hold each field
    signature: ClassVar[Signature]
    _operand_fields: ClassVar[dict[str, ParameterDef]]

    compute: Callable[..., Any]
    calibrate: Any = None  # a method that takes the model's tensors, for an operator that needs their scales
    abstract_eval: Any = None  # a method that takes the specs, and gives what inference knows of a list or a function

    def __init_subclass__(cls) -> None:
        declared = {name: value for name, value in vars(cls).items() if isinstance(value, ParameterDef)}
        for name in declared:
            delattr(cls, name)
        inherited = [base.fields for base in reversed(cls.__bases__) if issubclass(base, Operator)]
        cls.fields = {name: field for fields in (*inherited, declared) for name, field in fields.items()}
        if cls.__name__ not in OPERATOR_NUMBERS:
            return
        cls.kind, cls.family = cls.__name__, cls.__module__.split(".")[2]
        stored = schema_fields(cls.kind)
        cls._operand_fields = {name: field for name, field in cls.fields.items() if field.positions is not None}
        cls.attribute_slots = {
            name: stored.get(name if f.stored_as is None else f.stored_as) for name, f in cls.fields.items()
        }
        code = cls.compute.__code__
        repeats, optional = bool(code.co_flags & CO_VARARGS), len(cls.compute.__defaults__ or ())
        names = code.co_varnames[1 : code.co_argcount + repeats]
        cls.signature = Signature(names, code.co_argcount - 1 - optional + (repeats and code.co_argcount == 1), repeats)
        REGISTERED[cls.kind] = cls

    @classmethod
    def operand_positions(cls, input_count: int) -> dict[str, int]:
        found = ((name, field.position(input_count)) for name, field in cls._operand_fields.items())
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
        self._node, self._waiting = node, False
        self._operands: dict[str, Spec] = {}
        self._positions, self._inputs = list(range(len(specs))), list(specs)
        if self._operand_fields:
            operands = self.operand_positions(len(specs))
            self._operands = {name: specs[position] for name, position in operands.items()}
            self._positions = [position for position in self._positions if position not in operands.values()]
            self._inputs = [specs[position] for position in self._positions]
        for name, field in self.fields.items():
            if name not in self._operands:
                setattr(self, name, field.from_attribute(self.attribute_slots[name], node.attributes))
                continue
            try:
                setattr(self, name, field.from_tensor(name, self._operands[name]))
            except Deferred:
                self._waiting = True

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            # Unknown operands, and whatever `populate` did not reach, defer the rule that reads them.
            raise Deferred if vars(self).get("_waiting") and not name.startswith("_") else AttributeError(name)

    @property
    def node(self) -> Node:
        return self._node

    @property
    def inputs(self) -> list[Spec]:
        """The data inputs."""
        return self._inputs

    @property
    def positions(self) -> list[int]:
        """Where the data inputs stand among the node's inputs."""
        return self._positions

    @property
    def operands(self) -> dict[str, Spec]:
        """The parameters that this node has in input tensors."""
        return self._operands

    @property
    def waiting(self) -> bool:
        """Whether a parameter or shape is still unknown, so that a run has to populate the node again."""
        return self._waiting

    @property
    def populated(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def settled(self) -> "Operator":
        """While it waits, a copy in which an absent attribute defers too, since `populate` may yet fill that in."""
        if not self._waiting:
            return self
        twin, attributes = object.__new__(type(self)), self.fields.keys() - self._operand_fields.keys()
        vars(twin).update(item for item in vars(self).items() if item[1] is not None or item[0] not in attributes)
        return twin

    def shapes(self) -> list[Shape | None]:
        """Check the declared rules, populate and infer."""
        self._check_inputs()
        self._check_fields()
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
        given, outputs = len(self._inputs), len(self._node.outputs)
        if given < required or (given > len(names) and not repeats):
            template = "{node} has {count} input(s), but {kind} takes {names}"
            wanted = [name if place < required else f"optionally {name}" for place, name in enumerate(names)]
            wanted += [f"{name} (a parameter)" for name in self._operand_fields]
            facts = {"count": len(self._node.inputs), "kind": self.kind, "names": ", ".join(wanted) or "none"}
            raise Violation("input-count", template, facts)
        if self.output_counts and outputs not in self.output_counts:
            made = " or ".join(map(str, self.output_counts))
            raise Violation(
                "output-count", "{node} makes {made} output(s), not {count}", {"made": made, "count": outputs}
            )
        if given and self._inputs[0].dtype.kind not in self.accepts:
            x, kinds = self._inputs[0], " or ".join(_KIND_WORDS[kind] for kind in self.accepts)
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

    def _check_fields(self) -> None:
        values = vars(self)
        for name, field in self.fields.items():
            if name in values:
                if values[name] is None and field.default is REQUIRED:
                    home = "an attribute" if field.positions is None else "an input"
                    raise Violation(
                        "missing-parameter",
                        "{node} has no {field}, which it needs as {home}",
                        {"field": name, "home": home},
                    )
                field.check(name, self.attribute_slots[name], values[name])

    # The methods below take the data inputs, under whatever names the subclass likes.

    def populate(self, *specs: Any, **_: Any) -> None:
        """By default the kernel uses the parameters as they are stored."""

    def infer(self, *specs: Any, **_: Any) -> Shape | list[Any] | None:
        return specs[0].shape

    def dtypes(self, *specs: Any, **_: Any) -> Any:
        """One dtype for all outputs, or a list. It is asked even while shapes are unknown."""
        return specs[0].dtype

    def output_format(self) -> str:
        """The layout label, which travels with the data as it does in the runtime."""
        return self._inputs[0].format if self._inputs else "NHWC"

    def links(self, *arrays: Any, **_: Any) -> Sequence[Links | None] | None:
        """Per data input, how its axes are tied to those of output 0. None stands for the whole input."""
        return None

    def spell(self, *numbers: Any, **_: Any) -> str | None:
        """The sum behind one output cell, from the cells that it reads: a list of numerals per input, in C order."""
        return None

    def spell_at(self, cell: Shape, *numbers: Sequence[str]) -> str | None:
        """For an operator whose sum depends on where the output cell lies."""
        return self.spell(*numbers)

    def padding(self) -> Sequence[tuple[int, int]] | None:
        """The cells added before and after each axis of the first input."""
        return None

    def window(self) -> Sequence[tuple[int, int]] | None:
        """The start and size, on each axis of the first input, of the one block that is cut out."""
        return None

    def multiply_adds(self, output: Shape) -> int:
        return 0

    def extra_cells(self, output: Shape) -> int:
        """For a kernel that may go over far more cells than its inputs and outputs have, about how many."""
        return 0


def _require_rank(name: str, spec: Spec, ranks: Mapping[str, int]) -> None:
    if name in ranks:
        template = "{node} needs {rank} axes in its input {input}, but {spec} has {actual}: {shape}"
        facts = {"rank": ranks[name], "input": name, "spec": spec, "actual": spec.rank, "shape": spec.shape}
        require(spec.rank == ranks[name], "input-rank", template, **facts)


def as_list(dtypes: Any, count: int) -> list[np.dtype]:
    return [np.dtype(dtype) for dtype in dtypes[:count]] if isinstance(dtypes, list) else [np.dtype(dtypes)] * count
