"""PyTorch's tensors as bytes. Nothing here runs unless a job uses PyTorch."""

from __future__ import annotations

import importlib
import io
import pickle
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


def storage_on(parts: tuple[memoryview, memoryview]) -> Any:
    """As PyTorch's `_load_from_bytes`, of a head and the elements that follow it."""
    torch = _torch()
    head, elements = parts
    try:
        _, kind, _, location, count, view = _storage_id(head)
        dtype = torch.uint8 if kind is torch.UntypedStorage else kind._dtype
        is_whole = view is None and count * dtype.itemsize == elements.nbytes
        if location == "cpu" and is_whole and count:
            data = torch.frombuffer(elements, dtype=torch.uint8).untyped_storage()
            return torch.TypedStorage(wrap_storage=data, dtype=dtype, _internal=True)
    except (AttributeError, TypeError, ValueError, pickle.PickleError):
        pass  # a release of PyTorch with another format
    return torch.storage._load_from_bytes(b"".join(parts))


class _StorageUnpickler(pickle.Unpickler):
    def persistent_load(self, pid: Any) -> Any:
        return pid


def _storage_id(head: memoryview) -> Any:
    """It follows the magic number, the version and the system's description."""
    stream = io.BytesIO(head)
    return [_StorageUnpickler(stream).load() for _ in range(4)][-1]


def set_attributes(tensor: Any, attributes: dict[str, Any]) -> None:
    vars(tensor).update(attributes)


def _torch() -> Any:
    return importlib.import_module("torch")
