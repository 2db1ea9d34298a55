"""What `sporescope run` says of the values that it met."""

from engine.analysis.audit import Audit, simulation_words
from engine.base.errors import some_of
from engine.base.shell import command_line
from engine.execution.running import Inputs
from engine.inference.report import grouped
from inspector.cli.terminal import Terminal
from inspector.wording import others

_LONGEST_ARGUMENTS = 2000  # characters; a cure with a whole mask in it is too long for a command line


def print_audit(out: Terminal, audit: Audit, inputs: Inputs) -> None:
    for group in grouped(audit.findings):
        out.diagnostic(group[0])
        if group[1:]:
            out.line(f"  {others(group)}: {some_of([found.node or '' for found in group[1:]])}")
    for sentence in (*audit.reassurances, simulation_words(audit.model, audit.report)):
        if sentence:
            out.line(("info", "note"), f": {sentence}")
    if audit.overflows and audit.overflows.first_harmful:
        _print_cure(out, audit, inputs)


def _print_cure(out: Terminal, audit: Audit, inputs: Inputs) -> None:
    from engine.files.edits.command import edit_arguments
    from engine.repair.float16 import NO_CURE, float16_cure

    fix = float16_cure(audit.model, inputs)
    if fix is None:
        out.line(("info", "note"), f": {NO_CURE}")
        return
    out.line(("fine", "fix"), f": {fix.description}")
    out.line(("faint", f"  because {'; '.join(fix.evidence)}"))
    for doubt in fix.doubts:
        out.line("  ", ("warning", "doubt"), f": {doubt}")
    arguments = command_line(edit_arguments(audit.model, fix.edits))
    if len(arguments) > _LONGEST_ARGUMENTS:
        out.line("  It is too long for a command line: apply it on the page, or with engine.float16_cure.")
    else:
        out.line("  ", ("strong", arguments))
