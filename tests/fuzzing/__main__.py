"""Fuzzes with atheris under a cap on memory and time: python -m tests.fuzzing FOLDER. docs/limits.md says more."""

import argparse
import json
import os
import random
import resource
import signal
import sys
import traceback
import zlib
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import atheris

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="gets counts.json, and a file and its traceback for each fault")
parser.add_argument("--seconds", type=int, default=600)
parser.add_argument("--files", action="store_true", help="dumps, logs, inputs and labels instead of models")
parser.add_argument("--edits", action="store_true", help="sound models after random surgery instead of damaged ones")
parser.add_argument("--models", type=Path, help="start from the .ms files in this folder, of any size")
parser.add_argument("--unguided", action="store_true", help="without coverage, which is several times faster")
parser.add_argument("--real-limits", action="store_true", help="then legal work may be reported as slow")
options = parser.parse_args()

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
with nullcontext() if options.unguided else atheris.instrument_imports(include=["engine"]):
    import engine
    from inspector.views.topology import drawing_of
    from tests.fuzzing import damage, features, uses

MEMORY_BYTES = 2**33 if options.real_limits else 2**31
SECONDS = 2 if options.unguided else 6  # for all uses of one file; recording coverage slows them
counts = Counter()
NAMES = list(uses.other_files())
SEEDS = [bytes([place]) + uses.other_files()[name] for place, name in enumerate(NAMES)]
if options.models:
    SEEDS, SECONDS = [path.read_bytes() for path in sorted(options.models.glob("*.ms"))], 10 * SECONDS
elif not options.files:
    SEEDS = uses.models() + uses.public_models()


class TooSlow(BaseException):
    pass


def interrupt(*_):
    raise TooSlow


def mutate(content, most, seed):
    """Half start from a sound file, and the others from one that has reached new code."""
    chance = random.Random(seed)
    if options.edits:  # bytes after a model's end are not read, and seed its edits
        return chance.choice(SEEDS) + chance.randbytes(4)
    content = chance.choice(SEEDS) if options.unguided or chance.random() < 0.5 else content
    method = chance.choice(["libfuzzer", "bytes"] + ["structure"] * (2 if options.files else 10))
    counts[method] += 1
    if method == "libfuzzer":
        return atheris.Mutate(content, most)
    if options.files and method == "structure":
        return content[:1] + damage.in_file(NAMES[sum(content[:1]) % len(NAMES)], content[1:], chance)[: most - 1]
    return (damage.in_bytes if method == "bytes" else damage.in_structure)(content, chance)[:most]


def use(content):
    if len(content) < 2:  # libFuzzer's own first inputs
        return "refused"
    chance = random.Random(zlib.crc32(content))
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    if options.files:
        return uses.use_other_file(NAMES[sum(content[:1]) % len(NAMES)], content[1:])
    if options.edits:
        try:
            model = engine.load(content)
        except engine.ModelFileError:  # a folder may hold files of an older format
            return "refused"
        return features.use_features(features.operated_on(model, chance), chance)
    outcome = uses.use_model(content, chance)
    if outcome != "refused":
        drawing_of(engine.load(content))
    signal.setitimer(signal.ITIMER_PROF, 10 * SECONDS)  # these search for fixes at length
    if outcome != "refused":
        model = engine.load(content)
        features.use_features(chance.choice([model, features.operated_on(model, chance)]), chance)
    if chance.random() < 0.03:
        counts["command line"] += 1
        uses.use_command_line(content, options.folder)
    if outcome != "refused" and chance.random() < 0.002:
        from tests.inspector.test_page_sweep import sweep

        counts["page"] += 1
        sweep(engine.load(content))
    return outcome


def record(content):
    """Keeps the first file that fails at each place, and goes on."""
    try:
        counts[use(content)] += 1
    except (Exception, TooSlow) as fault:
        signal.setitimer(signal.ITIMER_PROF, 0)
        frames = [frame for frame in traceback.extract_tb(fault.__traceback__) if "site-packages" not in frame.filename]
        last = [frame for frame in frames if frame.name != "interrupt"][-1]
        stem = f"{type(fault).__name__}-{Path(last.filename).stem}-{last.lineno}"
        counts[stem] += 1
        if counts[stem] == 1:
            (options.folder / f"{stem}.bin").write_bytes(content)
            (options.folder / f"{stem}.txt").write_text(traceback.format_exc(), errors="replace")
    signal.setitimer(signal.ITIMER_PROF, 0)
    (options.folder / "counts.new").write_text(json.dumps(counts))  # libFuzzer ends the process without a return
    (options.folder / "counts.new").replace(options.folder / "counts.json")


options.folder.mkdir(parents=True, exist_ok=True)
resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
signal.signal(signal.SIGPROF, interrupt)
most = max(100_000, *(len(seed) + 4 for seed in SEEDS))
flags = [f"-max_total_time={options.seconds}", f"-max_len={most}", "-len_control=0", "-timeout=120", "-rss_limit_mb=0"]
flags.append(f"-artifact_prefix={options.folder}/")
atheris.Setup([sys.argv[0], *flags], atheris.instrument_func(record), custom_mutator=mutate)
with nullcontext() if options.real_limits else uses.small_limits():
    atheris.Fuzz()
