import pytest

from tests.chaos.faults import OTHERS, VICTIMS, plan
from tests.chaos.run import run


def test_a_short_run_with_every_kind_of_fault_breaks_no_guarantee(tmp_path):
    violations, counts = run(tmp_path, 1, plan(1, signals=1))
    assert violations == []
    # Parking everything would break no rule, and prove nothing.
    assert counts["messages answered"] > counts["messages acknowledged"] / 2 > 50


def test_a_seed_fixes_the_plan_and_the_full_one_has_a_thousand_signals():
    steps = plan(7, 1000)
    assert steps == plan(7, 1000) != plan(8, 1000)
    signals = [step for step in steps if step[0] in ("sigkill", "sigstop")]
    assert len(signals) == 1000 and len(set(signals)) == 2 * len(VICTIMS)
    assert {step[0] for step in steps} >= set(OTHERS)


@pytest.mark.parametrize(
    ("sabotage", "steps", "rule"),
    [
        ("dedup", [("harmless_rewrite",)], "ran_twice"),
        ("ordering", [("line_slow",)], "order"),
        ("fencing", [("lease_lapse",)], "fencing"),
        ("revalidation", [("tools_change",)] * 5, "authority"),
    ],
)
def test_the_checker_notices_a_broken_guarantee(tmp_path, sabotage, steps, rule):
    # The fault may miss: a worker that is frozen with the write lock keeps its leases from lapsing.
    for seed in range(4):
        (folder := tmp_path / str(seed)).mkdir()
        if rule in {violation.rule for violation in run(folder, seed, steps, sabotage).violations}:
            return
    pytest.fail(f"the checker did not notice that {sabotage} was broken")
