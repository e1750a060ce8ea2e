"""Log-probabilities as PyTorch users write them, eager and compiled."""

from typing import Any

import torch


def pick(logits: torch.Tensor, targets: torch.Tensor, temperature: float) -> Any:
    return torch.log_softmax(logits.float() / temperature, -1).gather(-1, targets.long()[:, None])[
        :, 0
    ]


def forward_only(function: Any) -> Any:
    def peer(
        logits: torch.Tensor,
        targets: torch.Tensor,
        temperature: float,
        entropy: bool,
        gradient: bool,
    ) -> Any:
        if entropy or gradient:
            raise ValueError("it computes the log-probabilities only")
        return function(logits, targets, temperature)

    return peer


compiled_pick = torch.compile(pick, dynamic=False)
eager, compiled = forward_only(pick), forward_only(compiled_pick)


def linear_eager(
    hiddenStates: torch.Tensor,
    weights: torch.Tensor,
    targets: torch.Tensor,
    temperature: float,
    entropy: bool,
) -> Any:
    return eager(hiddenStates @ weights.T, targets, temperature, entropy, False)


def linear_compiled(
    hiddenStates: torch.Tensor,
    weights: torch.Tensor,
    targets: torch.Tensor,
    temperature: float,
    entropy: bool,
) -> Any:
    return compiled(hiddenStates @ weights.T, targets, temperature, entropy, False)
