import pytest

from tests.chaos.faults import OTHERS, VICTIMS, plan
from tests.chaos.run import is_noticed, run


# It has a restore, a move and several restarts, which are slow on a busy machine.
@pytest.mark.timeout(400)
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


# The others are left to `python -m tests.chaos --each-sabotage`, to keep the suite short.
@pytest.mark.parametrize("sabotage", ["dedup", "ordering", "fencing", "revalidation", "alerting"])
def test_the_checker_notices_a_broken_guarantee(tmp_path, sabotage):
    assert is_noticed(tmp_path, sabotage)
