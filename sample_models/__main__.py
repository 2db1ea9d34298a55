"""Rebuilds the sample files: `python -m sample_models [NAME...]`."""

import argparse
import json
from collections.abc import Callable
from functools import partial

import numpy as np

import engine
from sample_models import CATALOGUE, FOLDER, classifier, networks
from sample_models.broken import BROKEN, Broken

_WORKING = (
    classifier.shape_classifier,
    networks.unet,
    networks.chain,
    networks.crop,
    networks.space_to_batch,
    networks.arg_max,
    networks.arg_min,
    networks.fill,
    networks.broadcast_to,
    networks.pad,
    networks.dilated,
    networks.halving_loop,
)


def _broken_model(sample: Broken) -> engine.Model:
    # Saved before the mistake, so that the file stores the healthy shapes, like an export that was edited later.
    return sample.mistake(engine.load(engine.to_bytes(sample.healthy())))


BUILDERS: dict[str, Callable[[], engine.Model]] = {build.__name__: build for build in _WORKING}
BUILDERS |= {sample.name: partial(_broken_model, sample) for sample in BROKEN}
STORIES = {build.__name__: build.__doc__ for build in _WORKING} | {sample.name: sample.story for sample in BROKEN}
# Written by the real converter, so no code here builds them.
EXPORTED = {
    "shufflenet": "A narrow ShuffleNetV2 with random weights, exported from PyTorch at 96×96. Move it to another size.",
}
STORIES |= EXPORTED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(BUILDERS), metavar="NAME", help=", ".join(BUILDERS))
    for name in parser.parse_args().names:
        engine.save(BUILDERS[name](), FOLDER / f"{name}.ms")
    CATALOGUE.write_text(json.dumps(STORIES, indent=1, ensure_ascii=False) + "\n", "utf-8")
    (FOLDER / "shape_classifier.labels.txt").write_text("\n".join(classifier.LABELS) + "\n", "utf-8")
    picture = classifier.draw(classifier.LABELS.index("triangle"), np.random.default_rng(3), 128)
    picture.save(FOLDER / "shape_classifier.png")


if __name__ == "__main__":
    main()
