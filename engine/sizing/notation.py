"""Formulas and conditions as short Python expressions."""

from engine.sizing.algebra import Atom, Expr, as_expr, of_atom
from engine.sizing.conditions import Condition, Junction

Term = tuple[int, list[str]]  # a coefficient, and factors that need no brackets but for a // or a %
_MIRRORED = {">=": "<=", "==": "==", "!=": "!="}


def written(expr: Expr) -> str:
    return _sum(_terms(expr))


def written_condition(condition: Condition) -> str:
    if isinstance(condition, Junction):
        texts = (
            f"({written_condition(p)})" if isinstance(p, Junction) else written_condition(p) for p in condition.parts
        )
        return f" {condition.word} ".join(sorted(texts, key=len, reverse=True)) or str(condition.word == "and")
    expr = condition.expr
    if len(terms := _terms(expr)) == 1 and condition.test != ">=" and terms[0][1]:
        return f"{_sum([(1, terms[0][1])])} {condition.test} 0"
    left = Expr({monomial: factor for monomial, factor in expr.terms.items() if monomial and factor > 0})
    right = left - expr
    if left.number is not None or (right.number is None and right.offset < 0):
        return f"{written(right - right.offset)} {_MIRRORED[condition.test]} {written(left - right.offset)}"
    return f"{written(left)} {condition.test} {written(right)}"


def _terms(expr: Expr) -> list[Term]:
    """The shortest of the forms that are tried: factored, with remainders, or multiplied out."""
    forms = [_expanded(expr)]
    for rest in {expr, expr - expr.offset}:
        number, factors = rest.factors
        if len(factors) > 1 or (factors and abs(number) > 1 and factors[0].atoms[0].kind == "floor"):
            texts = sorted((_factor(factor) for factor in factors), key=lambda text: not text.isidentifier())
            forms.append([(number, texts), *_expanded(expr - rest)])
    for atom in expr.atoms:
        step = atom.arguments[1].number if atom.kind == "floor" else None
        if step and (times := -expr.terms.get((atom,), 0)) and times % step == 0:
            rest = expr - (atom.arguments[0] - of_atom(atom) * step) * (times // step)
            forms.append([(times // step, [f"{_bracketed(atom.arguments[0])} % {step}"]), *_terms(rest)])
    return min(forms, key=lambda terms: (len(_sum(terms)), _sum(terms)))


def _expanded(expr: Expr) -> list[Term]:
    atom = (expr - expr.offset).atom
    if atom and atom.kind == "floor" and (step := atom.arguments[1].number) and atom.arguments[0].offset:
        return [(1, [f"{_bracketed(atom.arguments[0] + as_expr(expr.offset * step))} // {step}"])]
    ordered = sorted(expr.terms.items(), key=lambda term: (-len(term[0]), term[0]))
    return [(factor, [_atom(atom) for atom in monomial]) for monomial, factor in ordered]


def _sum(terms: list[Term]) -> str:
    text = ""
    for number, factors in sorted(terms, key=lambda term: term[0] < 0):
        parts = [str(abs(number)), *factors] if abs(number) != 1 or not factors else factors
        if len(parts) > 1 or (number < 0 and not text):
            parts = [f"({part})" if _is_open(part) else part for part in parts]
        sign = (" - " if number < 0 else " + ") if text else "-" if number < 0 else ""
        text += sign + " * ".join(parts)
    return text or "0"


def _atom(atom: Atom) -> str:
    if atom.kind == "symbol":
        return str(atom)
    if atom.kind == "floor":
        return " // ".join(map(_bracketed, atom.arguments))
    ordered = sorted(atom.arguments, key=lambda argument: argument.number is not None)
    return f"{atom.kind}({', '.join(map(written, ordered))})"


def _factor(expr: Expr) -> str:
    terms = _terms(expr)
    return _sum(terms) if len(terms) == 1 and terms[0][0] == 1 else f"({_sum(terms)})"


def _bracketed(expr: Expr) -> str:
    text = written(expr)
    return f"({text})" if _is_open(text) else text


def _is_open(text: str) -> bool:
    """Whether it has an operator outside all brackets."""
    depth = 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character in " -" and not depth:
            return True
    return False
