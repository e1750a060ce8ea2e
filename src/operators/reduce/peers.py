import torch


def total(x):
    return x.sum(dtype=torch.float32)
