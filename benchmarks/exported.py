"""Networks as PyTorch exports them, with random weights. Swin's graph is mostly shape arithmetic."""

import io
from typing import Any

import numpy as np
import onnx
import timm
import torch
import torchvision
from transformers import WhisperConfig
from transformers.models.whisper.modeling_whisper import WhisperEncoder

_IMAGE = (1, 3, 224, 224)


def _whisper_tiny() -> Any:
    sizes = {"d_model": 384, "encoder_layers": 4, "encoder_attention_heads": 6, "encoder_ffn_dim": 1536}
    return WhisperEncoder(WhisperConfig(**sizes, attn_implementation="eager", return_dict=False))


# By name: what builds it, its input's shape, and its opset.
_NETWORKS = {
    "mobilenet_v3_large": (torchvision.models.mobilenet_v3_large, _IMAGE, 13),
    "swin_tiny": (lambda: timm.create_model("swin_tiny_patch4_window7_224"), _IMAGE, 14),
    "whisper_tiny": (_whisper_tiny, (1, 80, 3000), 14),
}


def _as_if_trained(net: Any, x: Any) -> None:
    """The exporter merges equal biases, and signals die out in batch norms that have seen no data."""
    for parameter in net.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.05 * torch.randn_like(parameter)
    norms = [module for module in net.eval().modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
    if norms:
        net(torch.rand(4, *x.shape[1:]))
    net.eval()


def exported(name: str) -> tuple[Any, list[np.ndarray]]:
    build, shape, opset = _NETWORKS[name]
    torch.manual_seed(0)
    net = build()
    x = torch.rand(shape)
    file = io.BytesIO()
    with torch.no_grad():
        _as_if_trained(net, x)
        torch.onnx.export(net, (x,), file, input_names=["x"], opset_version=opset, dynamo=False)
    return onnx.load_from_string(file.getvalue()), [np.ascontiguousarray(x.permute(0, 2, 3, 1) if x.ndim == 4 else x)]
