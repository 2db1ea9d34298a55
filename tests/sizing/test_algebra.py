"""The algebra against Python's own integers."""

import operator
import random

import numpy as np
import pytest

from engine.sizing.algebra import as_expr, maximum, minimum, product, symbol
from engine.sizing.conditions import all_of, any_of, at_least, equal
from engine.sizing.facts import Facts
from engine.sizing.notation import written, written_condition
from engine.sizing.periodic import Allowed, Aperiodic
from engine.sizing.ranges import limits_of

h, w, n = map(symbol, "hwn")
GRID = dict(zip("hw", np.ix_(np.arange(1, 130), np.arange(1, 70))))
LINE = {"h": np.arange(1, 3000)}


def formula(pick, sizes, depth):
    """A random formula, and its values by numpy alone."""
    if not depth:
        leaf = pick.choice([*sizes, *sizes, pick.randint(-9, 20)])
        return (symbol(leaf), sizes[leaf]) if leaf in sizes else (as_expr(leaf), np.int64(leaf))
    (a, x), (b, y) = formula(pick, sizes, depth - 1), formula(pick, sizes, pick.randrange(depth))
    step = pick.choice("++--*///%%<>d")
    if step in "/%":
        apply, divisor = operator.floordiv if step == "/" else operator.mod, pick.choice([2, 2, 3, 4, 8, -2])
        return apply(a, divisor), apply(x, divisor)
    if step == "d":
        return a // maximum(b, 1), x // np.maximum(y, 1)
    if step in "<>":
        return (minimum(a, b), np.minimum(x, y)) if step == "<" else (maximum(a, b), np.maximum(x, y))
    apply = {"+": operator.add, "-": operator.sub, "*": operator.mul}[step]
    return apply(a, b), apply(x, y)


def condition(pick, sizes):
    (a, x), (b, y) = formula(pick, sizes, 2), formula(pick, sizes, pick.randrange(2))
    found, holds = pick.choice([(at_least(a, b), x >= y), (equal(a, b), x == y), (equal(a, b).negated(), x != y)])
    if pick.random() < 0.3:
        other, also = condition(pick, sizes)
        return pick.choice([(any_of(found, other), holds | also), (all_of(found, other), holds & also)])
    return found, holds


def everywhere(values, sizes):
    return np.broadcast_to(values, np.broadcast_shapes(*(axis.shape for axis in sizes.values())))


@pytest.mark.parametrize("seed", range(4))
def test_normal_forms_factors_and_text_keep_the_values(seed):
    pick = random.Random(seed)
    for _ in range(100):
        expr, values = formula(pick, GRID, 3)
        assert np.all(expr.at(GRID) == values)
        assert product([expr.factors[0], *expr.factors[1]]) == expr
        row, column = pick.randrange(100), pick.randrange(60)
        assert eval(written(expr), {"h": row + 1, "w": column + 1}) == everywhere(values, GRID)[row, column]


@pytest.mark.parametrize("sizes", [GRID, LINE], ids=["two", "one"])
@pytest.mark.parametrize("seed", range(3))
def test_what_facts_say_is_true(seed, sizes):
    pick, decided = random.Random(seed), 0
    for _ in range(60):
        (first, a), (second, b), (asked, holds) = (condition(pick, sizes) for _ in range(3))
        facts, left = Facts(list(sizes)).assuming(first).assuming(second), everywhere(a & b, sizes)
        if not left.any():
            continue
        assert not facts.impossible
        holds = everywhere(holds, sizes)[left]
        known = facts.decide(asked)
        decided += known is not None
        assert known is None or (holds == known).all()
        assert not facts.proves(asked, 2) or holds.all()
        assert (everywhere(facts.reduced(asked).at(sizes), sizes)[left] == holds).all()
        place = pick.randrange(len(holds))
        point = {name: int(everywhere(axis, sizes)[left][place]) for name, axis in sizes.items()}
        assert eval(written_condition(asked), point) == holds[place]
        expr, values = formula(pick, sizes, 3)
        values, (low, high) = everywhere(values, sizes)[left], facts.bounds(expr)
        assert low <= values.min() <= values.max() <= high
        assert (everywhere(facts.shortest(expr).at(sizes), sizes)[left] == values).all()
    assert decided > 10


def test_limits_say_exactly_which_sizes_pass():
    pick, said = random.Random(0), 0
    for _ in range(400):
        (first, a), (second, b) = condition(pick, LINE), condition(pick, LINE)
        try:
            limits = limits_of(Allowed.by(all_of(first, second)))
        except Aperiodic:
            continue
        if limits is not None:
            said += 1
            text = compile(" and ".join(f"({limit.python.format('h')})" for limit in limits) or "True", "", "eval")
            assert [eval(text, {"h": size}) for size in range(1, 400)] == everywhere(a & b, LINE)[:399].tolist()
    assert said > 50


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        (((h - 1) // 2 + 1 - 1) // 2 + 1, "(h + 3) // 4"),
        ((n * h * w * 6) // (n * 3), "2 * h * w"),
        ((n * h * 6) // (n * 4), "(3 * h) // 2"),
        ((h // 2 - 1) * (w // 2 - 1) * n, "n * (h // 2 - 1) * (w // 2 - 1)"),
        (h - h // 8 * 8, "h % 8"),
        (maximum(maximum(h, 3), h - 1, 1), "max(h, 3)"),
    ],
)
def test_formulas_come_out_short(expr, text):
    assert written(expr) == text


def test_conditions_shorten_formulas():
    facts = Facts().assuming(all_of(equal(h % 32, 0), at_least(512, w)))
    assert written(facts.shortest((h + 31) // 32 * 32 * minimum(w, 512))) == "h * w"


def test_a_coefficient_beyond_int64_is_evaluated_on_arrays_too():
    assert list((symbol("h") * 2**70 + 1).at({"h": np.array([1, 3])})) == [2**70 + 1, 3 * 2**70 + 1]


def test_a_product_over_very_many_axes_is_factored_and_bounded():
    sizes = [maximum(symbol(f"a{axis}"), symbol(f"b{axis}")) for axis in range(40)]  # 2⁴⁰ steps would never end
    assert set(product(sizes).factors[1]) == set(sizes)
    assert Facts().decide(equal(product(sizes), 0)) is False
