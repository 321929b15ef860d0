"""The pieces in which `scripts/gpu_runs.py` works."""

import gpu_runs

ENDLESS = ["-c", "import signal; signal.pause()"]


def test_a_stopped_step_goes_on_and_no_step_that_ended_is_repeated(tmp_path):
    def step(name, code):
        return gpu_runs.Step(name, ["-c", f"print('ran'); exit({code})"], resumes=True)

    assert gpu_runs.work([step("bad", 3), step("good", 0)], tmp_path, 600) == 1
    (tmp_path / "bad.status").unlink()
    endless = gpu_runs.Step("bad", ENDLESS, resumes=True)
    assert gpu_runs.work([endless, step("good", 0)], tmp_path, 0) == gpu_runs.MORE_TO_DO
    assert gpu_runs.work([step("bad", 0), step("good", 0)], tmp_path, 600) == 0
    assert [(tmp_path / f"{name}.log").read_text().count("ran") for name in ("bad", "good")] == [2, 1]


def test_a_step_that_no_piece_can_hold_is_not_tried_for_ever(tmp_path):
    assert gpu_runs.work([gpu_runs.Step("long", ENDLESS)], tmp_path, 0) == 1
