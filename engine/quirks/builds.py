"""The builds of MindSpore Lite whose faults are known, and the sets of them on which a quirk can hold."""

from engine.base.errors import UsageError

Builds = tuple[str, ...]

DESCRIPTIONS = {
    "2.0-x86": "2.0.0, cloud build, x86-64",
    "2.7-arm64": "2.7, device build, arm64",
    "2.7-arm64-float16": "2.7, device build, arm64, with float16 enabled",
}
BUILDS: Builds = tuple(DESCRIPTIONS)
X86: Builds = ("2.0-x86",)
ARM_FLOAT32: Builds = ("2.7-arm64",)
ARM_FLOAT16: Builds = ("2.7-arm64-float16",)
ARM = ARM_FLOAT32 + ARM_FLOAT16
FLOAT32 = X86 + ARM_FLOAT32


def chosen(runtime: str | None) -> Builds:
    """The build of this name, or by default both float32 builds."""
    if runtime is None:
        return FLOAT32
    if runtime not in BUILDS:
        raise UsageError(f"There is no runtime {runtime!r}. Choose one of {', '.join(BUILDS)}.")
    return (runtime,)
