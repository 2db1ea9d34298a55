"""What files from later converters, or for HarmonyOS, can hold that the known builds read otherwise."""

from engine.format.release import release_of
from engine.ops.activation import Activation
from engine.ops.recurrent import GRU
from engine.ops.reduction.rank import ArgMinFusion
from engine.quirks.builds import ARM
from engine.quirks.site import AnyGraphSite, AnySite, Site
from engine.quirks.table import Pattern, Quirk, named

_SCHEMA = "schema/ops.fbs"
_WITH_WEIGHTS = named("Conv2DFusion Conv2dTransposeFusion MatMulFusion FullConnection Gather")


def _has_own_slope(s: Site[Activation]) -> bool:
    usual = s.op.beta == 0.5 and abs(s.op.alpha * 6 - 1) < 1e-4
    return s.op.activation_type == "HSIGMOID" and s.op.beta != 0 and not usual


def _has_clusters_and_scales(s: AnySite) -> bool:
    return any(s.tensors[spec.tensor].clusters and s.tensors[spec.tensor].quantisation for spec in s.inputs)


def _decodes_during_run(s: AnySite) -> bool:
    return any(s.tensors[spec.tensor].compression == "FSE_INFER" for spec in s.inputs)


def _has_scales_on_a_later_axis(s: AnyGraphSite) -> bool:
    node = s.op.node
    if node.quant_type != "QUANT_WEIGHT" or release_of(s.model.version):
        return False
    for position, spec in enumerate(s.inputs):
        tensor = s.tensors[spec.tensor]
        if not spec.constant or len(tensor.quantisation) < 2 or tensor.channel_axis is not None:
            continue
        if s.op.scale_axis(s.tensors, node, position) % spec.rank != s.op.first_scale_axis(node, position):
            return True
    return False


QUIRKS = [
    Quirk(
        Activation, "later-field", _has_own_slope,
        "has a beta, which came after 2.7",
        "computes x / 6 + 0.5, as the float16 kernel of later releases still does", "it clips alpha × x + beta",
        "Use a later runtime in float32, or spell it out with MulFusion, AddFusion and Clip", source=_SCHEMA,
    ),
    Quirk(
        Activation, "later-activation", lambda s: s.op.activation_type == "CELU",
        "is a CELU, which came after 2.7", way_round="Use a later runtime, or an ELU between a division and a product",
        source=_SCHEMA,
    ),
    Quirk(
        GRU, "later-field", lambda s: s.op.linear_before_reset,
        "has linear_before_reset, which only HarmonyOS's runtime reads", "applies the reset gate to the state first",
        "the gate comes after the product", source=_SCHEMA,
    ),
    Quirk(
        ArgMinFusion, "later-default", lambda s: "top_k" not in s.op.node.attributes,
        "stores no top_k, as converters after 2.7 do when it is 1", "reads 0", "it finds one cell", "Set top_k to 1",
        source=_SCHEMA,
    ),
    Quirk(
        _WITH_WEIGHTS, "clusters-and-scales", _has_clusters_and_scales,
        "has weights with both clusters and scales", "fails to load them", "the clusters give the values",
        "Convert without clustering", source="src/litert/weight_decoder.h:162",
    ),
    Quirk(
        _WITH_WEIGHTS, "fse-during-run", _decodes_during_run,
        "has weights that are to be decoded during the run", "has no CPU kernel that decodes them",
        way_round="Convert without dequant_strategy=ON_THE_FLY", source="src/litert/weight_decoder.cc:523",
    ),
    Pattern(
        named("Conv2dTransposeFusion MatMulFusion Gather"), "scale-axis", _has_scales_on_a_later_axis,
        "has a scale per output channel, in a file that names no converter version",
        "reads them along another axis, as it does for files before 1.6", "they lie along the output channels",
        "Convert with a release that writes its version", on=ARM, source="src/litert/weight_decoder.h:75",
    ),
]  # fmt: skip
