import torch


def assert_same_with_gradients(fast, plain, inputs):
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-4)
    weights = torch.randn_like(plain)
    gradients = [torch.autograd.grad((out * weights).sum(), inputs) for out in (fast, plain)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)
