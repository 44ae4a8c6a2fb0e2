import torch

from benchmarks.arithmetic import operations


def test_an_lstms_operations_are_counted_forwards_and_backwards():
    lstm, inputs = torch.nn.LSTM(10, 20), torch.ones(5, 3, 10, requires_grad=True)
    # 15 samples through 80 x 30 weights: once forwards, and twice back.
    assert operations(lambda: lstm(inputs)[0].sum().backward()) == 3 * 2 * 15 * 80 * 30


def test_a_product_added_in_place_is_counted():
    assert operations(lambda: torch.ones(2, 4).addmm_(torch.ones(2, 3), torch.ones(3, 4))) == 48
