import os

from labelwise.runtime import host


def test_the_ranks_of_a_node_share_its_cores(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    for ranks, cores in ((1, 8), (3, 2), (16, 1)):
        monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
        assert host.usable_cores() == cores


def test_a_limit_stays_raised_until_the_last_block_ends():
    limits = [10]
    raised = host.RaisedLimit(lambda: limits[-1], limits.append, 99)
    with raised:
        with raised:
            pass
        assert limits[-1] == 99
    assert limits[-1] == 10


def test_the_affinity_mask_is_followed():
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    try:
        assert host.usable_cores() == 1
    finally:
        os.sched_setaffinity(0, before)
