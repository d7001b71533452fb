from tests.chaos.failover.faults import SHORT
from tests.chaos.failover.run import run


def test_a_cut_a_lost_disk_and_a_promotion_break_no_guarantee(tmp_path):
    violations, counts = run(tmp_path, 1, SHORT, lease_seconds=3)
    assert violations == []
    assert counts["messages answered"] == counts["messages acknowledged"] > 50
    assert counts["logged reason=host_lost"]
