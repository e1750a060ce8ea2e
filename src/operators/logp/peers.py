"""Log-probabilities as PyTorch users write them, eager and compiled."""
import torch


def pick(logits, targets, temperature):
    return torch.log_softmax(logits.float() / temperature, -1).gather(-1, targets.long()[:, None])[:, 0]


def forward_only(function):
    def peer(logits, targets, temperature, entropy, gradient):
        if entropy or gradient:
            raise ValueError("it computes the log-probabilities only")
        return function(logits, targets, temperature)

    return peer


compiled_pick = torch.compile(pick, dynamic=False)
eager, compiled = forward_only(pick), forward_only(compiled_pick)


def linear_eager(hiddenStates, weights, targets, temperature, entropy):
    return eager(hiddenStates @ weights.T, targets, temperature, entropy, False)


def linear_compiled(hiddenStates, weights, targets, temperature, entropy):
    return compiled(hiddenStates @ weights.T, targets, temperature, entropy, False)
