import random

from engine.ir.liveness import dead_after, live_totals


def test_a_value_is_live_from_its_first_use_to_its_last():
    rng = random.Random(0)
    for _ in range(200):
        uses = [rng.choices(range(10), k=rng.randrange(4)) for _ in range(8)]
        given, kept = set(rng.sample(range(10), 2)), set(rng.sample(range(10), 2))
        never_freed = kept | given.difference(*uses)
        live = [given.union(*uses[: step + 1]) & never_freed.union(*uses[step:]) for step in range(8)]
        assert list(live_totals(uses, lambda value: 2**value, given, kept)) == [sum(2**v for v in s) for s in live]
        dead = [sorted(set(uses[step]).difference(kept, *uses[step + 1 :])) for step in range(8)]
        assert list(map(sorted, dead_after(uses, kept))) == dead
