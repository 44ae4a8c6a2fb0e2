import pandas as pd
import pytest
import torch

from benchmarks.arithmetic import operations
from benchmarks.curriculum_costs import Stopwatch
from benchmarks.gpu_checks import run_stages
from benchmarks.learning.comparison import Comparison, table_row


def test_an_lstms_operations_are_counted_forwards_and_backwards():
    lstm, inputs = torch.nn.LSTM(10, 20), torch.ones(5, 3, 10, requires_grad=True)
    # 15 samples through 80 x 30 weights: once forwards, and twice back.
    assert operations(lambda: lstm(inputs)[0].sum().backward()) == 3 * 2 * 15 * 80 * 30


def test_a_product_added_in_place_is_counted():
    assert operations(lambda: torch.ones(2, 4).addmm_(torch.ones(2, 3), torch.ones(3, 4))) == 48


def test_a_draw_inside_a_rollout_is_charged_to_the_curriculum(monkeypatch):
    waits = []
    monkeypatch.setattr("time.perf_counter", lambda: sum(waits))
    with Stopwatch() as watch:
        draw = watch.charged_to("curriculum", lambda: waits.append(1))
        watch.charged_to("required", lambda: (waits.append(10), draw(), waits.append(20)))()
        waits.append(2)
    assert watch.seconds == {"curriculum": 3, "required": 30}


def test_the_gpu_checks_stop_in_time_and_go_on_from_there(tmp_path):
    def noting(name):
        return ["-c", f"open({str(tmp_path / 'ran')!r}, 'a').write({name!r})"]

    slow = {"first": noting("1"), "second": ["-c", "import time; time.sleep(600)"]}
    assert run_stages({"first": noting("1"), "second": ["-c", "1 / 0"]}, tmp_path, 600) == 1
    assert run_stages(slow, tmp_path, 0.1) == 1
    assert run_stages(slow | {"second": noting("2")}, tmp_path, 600) == 0
    assert (tmp_path / "ran").read_text() == "12"


def test_two_sides_are_compared_at_the_same_steps_up_to_the_budget(tmp_path):
    comparison = Comparison(name="ramp", title="Ramp", steps=100, gradus=None, reference=None)
    (tmp_path / "ramp").mkdir()
    for seed in (1, 2):
        # Ours rises by 1 a step from the seed. Theirs is flat, and goes on past the budget.
        curves = {"gradus": {0: seed, 100: seed + 100}, "reference": {0: 10, 100: 10, 200: 999}}
        for side, curve in curves.items():
            path = tmp_path / f"ramp/{side}-{seed}.csv"
            pd.Series(curve, name="score").to_csv(path, index_label="step")
            comparison.train(side, seed, tmp_path)  # A stored curve is not trained again.
    row = table_row("Ramp", *(comparison.curves(side, [1, 2], tmp_path) for side in curves))
    # Steps 5, 10, ..., 100 have a mean of 52.5, and the last four of them one of 92.5.
    assert row[1:3] == ["54.00 (53.50 to 54.50)", "10.00 (10.00 to 10.00)"]
    assert row[4:6] == ["94.00 (93.50 to 94.50)", "10.00 (10.00 to 10.00)"]


def test_sample_factorys_log_gives_a_point_for_each_report_that_has_a_return():
    pytest.importorskip("vizdoom")
    from benchmarks.learning.doom import curve_in_log

    log = """Fps is (10 sec: nan). Total num frames: 0. Throughput: 0: nan.
        Fps is (10 sec: 900.0). Total num frames: 9216. Throughput: 0: 220.0.
        Avg episode reward: [(0, '-0.250')]
        Fps is (10 sec: 950.0). Total num frames: 20480. Throughput: 0: 230.0.
        Avg episode reward: [(0, '1.500')]"""
    assert curve_in_log(log).to_dict() == {9216: -0.25, 20480: 1.5}
