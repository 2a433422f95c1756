"""Reduced precision where it pays, and float32 where it would hurt.

Two neighbouring windows can differ by 0.0002 in cosine. So only the products inside a network's repeated
blocks run in bfloat16: the spectrogram, the residual stream, the pooling and the projection stay in float32.
"""

from typing import Any


def place(model: Any, precision: str, device: str) -> Any:
    """Move a model to its device, at its precision, for inference."""
    import torch

    model = model.to(device).eval().requires_grad_(False)
    if precision == "bfloat16":
        for block in blocks(model):
            for layer in block.modules():
                if isinstance(layer, torch.nn.Linear):
                    layer.to(torch.bfloat16)  # once, instead of on every pass
            block.forward = torch.autocast(torch.device(device).type, torch.bfloat16)(block.forward)
    return model


def blocks(module: Any) -> list[Any]:
    """The members of each outermost ModuleList, which is how transformers of any make hold their layers."""
    from torch.nn import ModuleList

    if isinstance(module, ModuleList):
        return list(module)
    return [block for child in module.children() for block in blocks(child)]
