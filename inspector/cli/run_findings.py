"""What `sporescope run` says of the values that it met."""

from engine.analysis.audit import Audit, simulation_words
from engine.base.shell import command_line
from engine.execution.running import Inputs
from engine.inference.report import grouped
from inspector.cli.terminal import Terminal

_LONGEST_ARGUMENTS = 2000  # characters; a cure with a whole mask in it is too long for a command line


def print_audit(out: Terminal, audit: Audit, inputs: Inputs) -> None:
    for group in grouped(audit.findings):
        out.group(group)
    for sentence in (*audit.reassurances, simulation_words(audit.model, audit.report)):
        if sentence:
            out.note(sentence)
    if audit.overflows and audit.overflows.first_harmful:
        _print_cure(out, audit, inputs)


def _print_cure(out: Terminal, audit: Audit, inputs: Inputs) -> None:
    from engine.files.edits.command import edit_arguments
    from engine.repair.float16 import NO_CURE, float16_cure

    fix = float16_cure(audit.model, inputs)
    if fix is None:
        out.note(NO_CURE)
        return
    out.fix("fix", fix)
    arguments = command_line(edit_arguments(audit.model, fix.edits))
    if len(arguments) > _LONGEST_ARGUMENTS:
        out.line("  It is too long for a command line: apply it on the page, or with engine.float16_cure.")
    else:
        out.line("  ", ("strong", arguments))
