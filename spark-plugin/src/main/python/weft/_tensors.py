"""PyTorch's tensors as bytes. Nothing here runs unless a job uses PyTorch."""

from __future__ import annotations

import importlib
from typing import Any


def is_plain_tensor(value: Any) -> bool:
    """Any other is left to PyTorch's own pickling."""
    torch = _torch()
    return bool(
        type(value) in (torch.Tensor, torch.nn.Parameter)
        and value.device.type == "cpu"
        and value.layout == torch.strided
        and not (value.is_quantized or value.is_nested)
        and not (value.is_conj() or value.is_neg())
        and value.numel() > 0
    )


def tensor_bytes(tensor: Any) -> Any:
    # As bytes, since NumPy lacks bfloat16.
    flat = tensor.detach().contiguous().as_strided((tensor.numel(),), (1,))
    return flat.view(_torch().uint8).numpy()


def tensor_on(
    data: memoryview, dtype: Any, shape: tuple[int, ...], kind: type, trained: bool
) -> Any:
    torch = _torch()
    tensor = torch.frombuffer(data, dtype=dtype).reshape(shape).detach()
    if kind is torch.nn.Parameter:
        return torch.nn.Parameter(tensor, requires_grad=trained)
    return tensor.requires_grad_(trained)


def set_attributes(tensor: Any, attributes: dict[str, Any]) -> None:
    vars(tensor).update(attributes)


def _torch() -> Any:
    return importlib.import_module("torch")
