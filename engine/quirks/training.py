from engine.quirks.builds import X86
from engine.quirks.table import Quirk, always, named

QUIRKS = [
    Quirk(
        named(
            "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits BinaryCrossEntropy "
            "BinaryCrossEntropyGrad AbsGrad ActivationGrad BiasAddGrad FlattenGrad StridedSliceGrad MaxPoolGrad "
            "Conv2DBackpropInputFusion Conv2DBackpropFilterFusion Assign ApplyMomentum Adam"
        ),
        "training-only", always,
        "is a training operator", "refuses it when it loads a model for inference",
        way_round="Export the model for inference", on=X86,
    ),
]  # fmt: skip
