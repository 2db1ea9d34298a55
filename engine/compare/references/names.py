"""What the converter and the frameworks do to a node's name."""

import re

_OUTPUT_SUFFIX = re.compile(r"(?:[_.:/](?:output|out|o))?(?:[_:-]0)?$")


def inner_names(name: str) -> list[str]:
    """A fused pattern is named after its last node, as in layer_norm_NAME or NAME_gelu. Longest first."""
    cuts = [found.start() for found in re.finditer("_", name[:1000])]
    return sorted([*(name[:cut] for cut in cuts[-2:]), *(name[cut + 1 :] for cut in cuts[:2])], key=len, reverse=True)


def simplified(name: str) -> str:
    """Without what frameworks add, so that /layer1/layer1.0/conv1_output_0 is PyTorch's layer1.0.conv1."""
    scopes = _OUTPUT_SUFFIX.sub("", name, count=1).strip("/").split("/")
    kept = [scope for scope, inner in zip(scopes, [*scopes[1:], ""]) if not inner.startswith(f"{scope}.")]
    return ".".join(kept).lower()
