"""A stand-in for a GPU. It computes on the CPU, and fails where CUDA or Metal would refuse a tensor's place or type.

It shows that tensors are moved where they must be. It says nothing of a real GPU's kernels, precision or speed.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE, _CPU = torch.device("mps"), torch.device("cpu")
_MAY_MIX = ("copy_", "_has_compatible_shallow_copy_type", "__set__", "expand_as", "view_as", "__deepcopy__")
_INDEXING = ("__getitem__", "__setitem__")


def _on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "pretends", False)


def _placed(tensor, on_gpu):
    if on_gpu and tensor.dtype == torch.float64:
        raise TypeError("Metal has no float64")
    tensor.untyped_storage().pretends = on_gpu
    return tensor


class PretendGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.operations = 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = options or {}, function.__name__
        tensors = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, Tensor)]
        on_gpu = any(map(_on_gpu, tensors))
        if function == Tensor.device.__get__:
            return DEVICE if on_gpu else _CPU
        if name in ("to", "cpu"):
            device, dtype, _, layout = torch._C._nn._parse_to(*([_CPU] if name == "cpu" else arguments[1:]), **options)
            wanted, tensor = on_gpu if device is None else device != _CPU, arguments[0]
            copy = wanted != on_gpu
            return _placed(
                tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout or torch.preserve_format), wanted
            )
        if on_gpu and name in ("numpy", "__array__"):
            raise TypeError("A tensor on the GPU cannot become an array")
        # A CPU tensor may be a scalar operand, or an index into one on the GPU.
        checked = tensors[:1] + tensors[-1:] * (name == "__setitem__") if name in _INDEXING else tensors
        if on_gpu and name not in _MAY_MIX and any(own.ndim and not _on_gpu(own) for own in checked):
            raise RuntimeError(f"{name} was given tensors on two devices")
        if options.get("device") is not None:
            on_gpu, options = torch.device(options["device"]) != _CPU, options | {"device": _CPU}
        result = function(*arguments, **options)
        if on_gpu and name != "copy_":
            self.operations += 1
            for leaf in tree_leaves(result):
                if isinstance(leaf, Tensor):
                    _placed(leaf, True)
        return result
