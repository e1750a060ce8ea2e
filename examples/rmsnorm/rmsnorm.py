import torch


def rmsnorm(x, weight, columns):
    return torch.nn.functional.rms_norm(x, (columns,), weight, eps=1e-5)
