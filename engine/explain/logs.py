"""Finds the nodes that a pasted runtime log points to."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from engine.base.errors import some_of
from engine.explain.log_meanings import meanings
from engine.format.schema import OPERATOR_KINDS, OPERATOR_NUMBERS
from engine.inference.infer import check
from engine.model.model import Model

_COLOUR = re.compile(r"(?:\x1b|\\e|\\033|\\x1b|\\u001b|\^\[|␛)\[[0-9;]{0,20}[A-Za-z]")
_LONGEST = 1000  # characters of a message; this bounds the work on each
# Sources, line numbers and prefixes differ between versions and devices, so only the message counts.
_OPENING = re.compile(
    r"InferShape failed, |PopulateParameter return nullptr, |FindBackendKernel return nullptr, "
    r"|schedule node return nullptr, |run kernel (?:PreProcess )?failed, |node infer shape failed, "
    r"|ReSize (?!kernel)|\bnode: |\bkernel (?!failed)|init weights |prepare node |\bnode[ _]name: |\bKernel: "
    r"|Try repeat infer fail: "
)
_FORMS = [
    re.compile(form)
    for form in (
        r"[^,]*, name: ?(?P<name>.+?), type: ?(?P<kind>\w+)",
        r"[^,]*, type: ?(?P<kind>\w+)(?:, name: ?(?P<name>.+))?",
        r"[^,]*, (?:name: ?|node is )(?P<name>.+)",
        r"node: (?P<name>.+?) prepare failed",
        r"kernel (?P<name>.+?) resize fail",
        r"(?:ReSize node|init weights|prepare node) (?P<name>.+?) failed",
        r"ReSize (?P<name>.+?)failed!",
        r"(?:node[ _]name|Kernel|Try repeat infer fail): (?P<name>.+?)(?:, ret: |$)",
    )
]
# Device builds print the operator's number as one raw byte, which viewers may escape, replace or drop.
_RAW_TYPE = re.compile(r"(?<=InferShape failed, )type: ?(\\x[0-9a-fA-F]{2}|\^[@-_?]|\r\n|.?), (?=name:)", re.DOTALL)
_NNRT_TYPE = re.compile(r"nodeType invalid, type ?= ?(\d{1,9})")
_PARTITION = re.compile(r"(?:\w{0,20}SubGraph|NpuGraph|CoreMLGraph|subgraph_)\d+(?:_\d+)?")
_MOST_LISTED = 5


class Located(NamedTuple):
    nodes: list[int]  # in the order of the log
    sentence: str  # how they were found, or why none was
    certain: bool  # False if these are only the nodes that it could be, or there are none


class _Mention(NamedTuple):
    name: str | None
    kind: str | None


def locate(model: Model, text: str) -> Located:
    """Give it the model at the input size that failed: a log that names only a type is settled by our own check."""
    text = _COLOUR.sub("", _RAW_TYPE.sub(_type_in_words, text)).replace("\xa0", " ")
    located, explained = _located(model, text), meanings(model, text)
    if located is None:
        unknown = "The log names no node and no operator. Paste the runtime's [ERROR] lines too."
        return Located([], " ".join(explained) or unknown, False)
    return located._replace(sentence=" ".join([located.sentence, *explained]))


def _type_in_words(found: re.Match[str]) -> str:
    """The type as other builds print it, or nothing if its byte was lost."""
    shown = found[1]
    if shown.startswith("\\x"):
        number = int(shown[2:], 16)
    elif len(shown) == 2 and shown[0] == "^":
        number = ord(shown[1]) ^ 64
    elif len(shown) == 1 and shown not in "? ":  # these two also stand in for bytes that cannot be shown
        number = ord(shown)
    else:
        return ""
    return f"type: {OPERATOR_KINDS[number]}, " if number in OPERATOR_KINDS else ""


def _located(model: Model, text: str) -> Located | None:
    if refused := _NNRT_TYPE.search(text):
        return _refused_by_nnrt(model, int(refused[1]))
    mentions = list(dict.fromkeys(_mentions(text)))
    by_name: dict[str, list[int]] = {}
    for node in model.nodes:
        by_name.setdefault(node.name, []).append(node.index)
    named: dict[str, str | None] = {}  # with the type that the log gives it
    for mention in mentions:
        if mention.name:
            name = _as_known(mention.name, by_name)
            named[name] = named.get(name) or mention.kind
    if known := {name: by_name[name] for name in named if name in by_name}:
        return _by_name(model, known, named)
    names = [name for name in named if not _PARTITION.fullmatch(name)]
    if names:
        sentence = f"The log names {_listed(names)}, but this model has no such node. Is the log from another file?"
        return Located([], sentence, False)
    if kinds := [mention.kind for mention in mentions if mention.kind]:
        return _by_kind(model, kinds[0])
    if named:
        sentence = f"The log names only {_listed(list(named))}, which is a partition inside the runtime, not a node."
        return Located([], f"{sentence} Paste the lines before it too.", False)
    return None


def _refused_by_nnrt(model: Model, number: int) -> Located:
    """NNRt numbers its operators as the format does."""
    kind = OPERATOR_KINDS.get(number, f"Operator{number}")
    opening = f"The device's NNRt has no {kind} (type {number})"
    alike = [node for node in model.nodes if node.kind == kind]
    if not alike:
        return Located([], f"{opening}, but this model has no such node. Is the log from another file?", False)
    sentence = f"{opening}: replace {_listed([node.name for node in alike])}, or run the model on the CPU."
    return Located([node.index for node in alike], sentence, True)


def _mentions(text: str) -> Iterator[_Mention]:
    for line in text.splitlines():
        starts = [found.start() for found in _OPENING.finditer(line)]
        # Where line breaks were lost in pasting, a message ends at the next one.
        for start, end in zip(starts, [*starts[1:], len(line)]):
            message = line[start : min(end, start + _LONGEST)].strip()
            if found := next(filter(None, (form.match(message) for form in _FORMS)), None):
                yield _Mention(found["name"], found.groupdict().get("kind"))


def _as_known(name: str, by_name: dict[str, list[int]]) -> str:
    """A name that ends its line may have a quote, a full stop or more of the log after it."""
    word = re.split(r"\s|\\[nr]", name, maxsplit=1)[0]
    forms = (name, name.rstrip("\"',.; "), word, word.rstrip("\"',.;"))
    return next((form for form in (*forms, *map(_as_gbk, forms)) if form in by_name), forms[-1])


def _as_gbk(name: str) -> str:
    """A log in GBK is read as UTF-8, which leaves escapes and a few other characters."""
    content = re.sub(rb"\\x([89a-f][0-9a-f])", lambda byte: bytes([int(byte[1], 16)]), name.encode(errors="replace"))
    return content.decode("gb18030", "replace")


def _by_name(model: Model, found: dict[str, list[int]], kinds: dict[str, str | None]) -> Located:
    nodes, remarks, certain = [], [], True
    for name, alike in found.items():
        kind = kinds[name]
        fitting = [index for index in alike if kind in (None, model.nodes[index].kind)]
        if not fitting:
            actual = model.nodes[alike[0]].kind
            remarks.append(f"It calls {name} {kind}, but here it is {actual}. Is the log from another file?")
        elif len(fitting) > 1:
            fitting = _faulty(model, fitting) or fitting
            outcome = "our check faults one" if len(fitting) == 1 else "the log does not say which"
            remarks.append(f"{len(alike)} nodes are named {name}, and {outcome}.")
        certain = certain and len(fitting) == 1
        nodes += fitting or alike
    return Located(nodes, " ".join([f"The log names {_listed(list(found))}.", *remarks[:_MOST_LISTED]]), certain)


def _by_kind(model: Model, kind: str) -> Located:
    opening = f"The log gives only the type, {kind[:60]}"
    alike = [node.index for node in model.nodes if node.kind == kind]
    if not alike:
        reason = "this model has no such node" if kind in OPERATOR_NUMBERS else "that is no operator"
        return Located([], f"{opening}, but {reason}. Is the log from another file?", False)
    if len(alike) == 1:
        return Located(alike, f"{opening}, and {model.nodes[alike[0]].name} is the only one.", True)
    if faulty := _faulty(model, alike):
        names = _listed([model.nodes[index].name for index in faulty])
        return Located(faulty, f"{opening}. Of the {len(alike)} such nodes, our check faults {names}.", True)
    sentence = (
        f"{opening}, and our check faults none of the {len(alike)} such nodes at this input size, so it cannot tell"
        " which. Set the input size that the app asked for."
    )
    return Located(alike, sentence, False)


def _faulty(model: Model, among: Sequence[int]) -> list[int]:
    """Those with an error, or failing that with a warning, in running order."""
    report, wanted = check(model), set(among)
    for diagnostics in (report.errors, report.warnings):
        if found := [d.node_index for d in diagnostics if d.node_index is not None and d.node_index in wanted]:
            return list(dict.fromkeys(found))
    return []


def _listed(names: Sequence[str]) -> str:
    return some_of([name[:120] for name in names], _MOST_LISTED)
