"""PyTorch's tensors as bytes. Nothing here runs unless a job uses PyTorch."""

from __future__ import annotations

import importlib
import io
import pickle
import sys
from collections.abc import Callable
from typing import Any


def is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, torch().Tensor)


def is_plain_tensor(value: Any) -> bool:
    """On the host. Any other is left to PyTorch's own pickling."""
    return bool(
        is_tensor(value)
        and value.device.type == "cpu"
        and _oddity(value) is None
        and not (value.is_conj() or value.is_neg())
        and value.numel() > 0
    )


def require_dense(tensor: Any) -> None:
    if oddity := _oddity(tensor):
        raise TypeError(f"Weft cannot take this tensor as an array: it is {oddity}")


def keeps_statistics(value: object) -> bool:
    """Such a module, as batch normalization, writes to its buffers when it is called."""
    is_module = "torch" in sys.modules and isinstance(value, torch().nn.Module)
    return is_module and getattr(value, "track_running_stats", False)


def place_of(tensor: Any) -> object:
    """Equal for tensors with the same elements in the same memory."""
    form = (tensor.shape, tensor.stride(), tensor.dtype)
    return tensor.device, tensor.data_ptr(), form, tensor.is_conj(), tensor.is_neg()


def flat_bytes(tensor: Any) -> Any:
    # As bytes, since NumPy lacks bfloat16.
    dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
    return dense.as_strided((tensor.numel(),), (1,)).view(torch().uint8)


def reduced(tensor: Any, make: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """For pickle: what `make` returns, with this one's class and attributes."""
    whole = (make, arguments, type(tensor), tensor.requires_grad)
    return _remake, whole, vars(tensor) or None, None, None, _set_attributes


def tensor_on(data: memoryview, dtype: Any, shape: tuple[int, ...]) -> Any:
    return torch().frombuffer(data, dtype=dtype).reshape(shape)


def _remake(
    make: Callable[..., Any], arguments: tuple[Any, ...], kind: type, trained: bool
) -> Any:
    tensor = make(*arguments).detach()
    if kind is torch().nn.Parameter:
        return kind(tensor, requires_grad=trained)
    return tensor.requires_grad_(trained)


def _oddity(tensor: Any) -> str | None:
    if type(tensor) not in (torch().Tensor, torch().nn.Parameter):
        return f"a {type(tensor).__name__}"
    if tensor.is_quantized or tensor.is_nested:
        return "quantized" if tensor.is_quantized else "nested"
    if tensor.device.type not in ("cpu", "cuda"):
        return f"on the device {tensor.device}"
    return None if tensor.layout == torch().strided else f"laid out as {tensor.layout}"


def storage_on(parts: tuple[memoryview, memoryview]) -> Any:
    """As PyTorch's `_load_from_bytes`, of a head and the elements that follow it."""
    head, elements = parts
    try:
        _, kind, _, location, count, view = _storage_id(head)
        dtype = torch().uint8 if kind is torch().UntypedStorage else kind._dtype
        is_whole = view is None and count * dtype.itemsize == elements.nbytes
        if location == "cpu" and is_whole and count:
            data = torch().frombuffer(elements, dtype=torch().uint8).untyped_storage()
            return torch().TypedStorage(wrap_storage=data, dtype=dtype, _internal=True)
    except (AttributeError, TypeError, ValueError, pickle.PickleError):
        pass  # a release of PyTorch with another format
    return torch().storage._load_from_bytes(b"".join(parts))


class _StorageUnpickler(pickle.Unpickler):
    def persistent_load(self, pid: Any) -> Any:
        return pid


def _storage_id(head: memoryview) -> Any:
    """It follows the magic number, the version and the system's description."""
    stream = io.BytesIO(head)
    return [_StorageUnpickler(stream).load() for _ in range(4)][-1]


def _set_attributes(tensor: Any, attributes: dict[str, Any]) -> None:
    vars(tensor).update(attributes)


def torch() -> Any:
    return importlib.import_module("torch")
