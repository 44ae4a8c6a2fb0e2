"""A stand-in for a GPU, which keeps CUDA's rules about devices and does its sums on the CPU.

It shows that the code puts its tensors in the right place, and where it would wait for a GPU. It
shows nothing about CUDA's kernels, its graphs or its speed.
"""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA, CPU = torch.device("cuda"), torch.device("cpu")
READS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "__format__"}
SIZED_BY_VALUES = {"nonzero", "unique", "masked_select", "bincount", "repeat_interleave"}
MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "view_as", "expand_as"}


class PretendGPU(TorchFunctionMode):
    """`waits` names each operation so far for which the host would have waited."""

    def __init__(self):
        super().__init__()
        self.waits = []
        self._storages = set()

    def holds(self, tensor):
        return StorageWeakRef(tensor.untyped_storage()) in self._storages

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "__get__":
            return self._attribute(function, args[0])
        if name == "__deepcopy__":
            return self.__torch_function__(Tensor.clone, types, args[:1])
        if name in ("to", "cpu", "cuda"):
            return self._moved(name, *args, **kwargs)
        inputs = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        there = any(map(self.holds, inputs))
        if there:
            self._check(name, args, inputs)
        if kwargs.get("device") is not None:
            there, kwargs["device"] = torch.device(kwargs["device"]).type == "cuda", CPU
        if there and kwargs.get("generator") is not None:
            raise RuntimeError(f"{name} was given a CPU generator for a tensor on the GPU")
        if there and name in ("tensor", "as_tensor", "new_tensor"):
            self.waits.append("copy to the device")
        result = function(*args, **kwargs)
        if there:
            known = {id(x) for x in inputs}
            self._keep(x for x in tree_leaves(result) if id(x) not in known)
        return result

    def _keep(self, things):
        self._storages.update(
            StorageWeakRef(x.untyped_storage()) for x in things if isinstance(x, Tensor)
        )

    def _attribute(self, getter, tensor):
        name, value = getter.__self__.__name__, getter(tensor)
        if not self.holds(tensor):
            return value
        self._keep([value])  # such as a gradient that `backward` made
        return {"device": CUDA, "is_cuda": True, "is_cpu": False}.get(name, value)

    def _moved(self, name, tensor, *args, copy=False, **kwargs):
        was_there = self.holds(tensor)
        if name != "to":
            device, dtype = torch.device(name), None
        elif args and isinstance(args[0], Tensor):
            device, dtype = CUDA if self.holds(args[0]) else CPU, args[0].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        there = was_there if device is None else device.type == "cuda"
        if there != was_there:
            self.waits.append("copy to the device" if there else "copy to the host")
        layout = kwargs.get("memory_format") or torch.preserve_format
        moved = tensor.to(CPU, dtype, copy=copy or there != was_there, memory_format=layout)
        self._keep([moved] * there)
        return moved

    def _check(self, name, args, inputs):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy")
        indexing = name in ("__getitem__", "__setitem__")
        indices = [x for x in tree_leaves(args[1]) if isinstance(x, Tensor)] if indexing else []
        strangers = [x for x in inputs if x.ndim and not self.holds(x)]
        allowed = name in MAY_MIX or (indexing and self.holds(args[0]))
        if strangers and not allowed:
            raise RuntimeError(f"{name} was given tensors on two devices")
        masks = any(x.dtype == torch.bool for x in indices)
        if strangers or masks or name in READS | SIZED_BY_VALUES:
            self.waits.append(name)


@contextmanager
def pretend_gpu():
    with (
        patch("torch.cuda.device_count", return_value=1),
        patch("torch.cuda.get_device_capability", return_value=(7, 0)),
        patch("torch.backends.cudnn.is_acceptable", return_value=False),  # It needs a real GPU.
        PretendGPU() as gpu,
    ):
        yield gpu
