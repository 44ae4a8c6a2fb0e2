import pytest
import torch

pytest.register_assert_rewrite("runs")
torch.set_num_threads(1)  # tests run side by side, one on each core


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs CUDA")
