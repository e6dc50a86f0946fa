"""An int8 ONNX file back to trainable weights, so that no training has to start from nothing."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from platestream_classify.labels import ROWS
from platestream_shared.arrays import Floats
from platestream_shared.errors import explained
from platestream_training.neural.pixel_groups import ungrouped

KERNEL_SIZE = 0.06
"""The root mean square that kernels have in training, and that the learning rate suits."""
UNSEEN = -8.0
"""The logit of a class that the file does not know."""


def restore(network: nn.Module, path: Path, typical_input: Floats) -> None:
    """Make `network` compute what the file does. Layers that the file lacks start out neutral."""
    saved = _convolutions(path)
    hooks = []
    modules = list(network.named_modules())
    for (name, layer), (_, following) in zip(modules, [*modules[1:], ("", None)], strict=True):
        if not isinstance(layer, nn.Conv2d):
            continue
        if not isinstance(following, nn.BatchNorm2d):
            if name in saved:
                _restore_head(layer, *saved[name], in_rows=name == "characters")
        elif name in saved:
            hooks.append(_restore_with_norm(layer, following, *saved[name]))
        elif name.endswith(".conv"):  # a residual block, which is to add nothing yet
            nn.init.zeros_(following.weight)
    with torch.no_grad():
        network.eval()(torch.from_numpy(typical_input))
    for hook in hooks:
        hook.remove()


def _convolutions(path: Path) -> dict[str, tuple[Tensor, Tensor]]:
    """Weight and bias, by the name of the module that they were exported from."""
    with explained(path):
        graph = onnx.load(path).graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    found = {}
    for node in graph.node:
        if node.op_type == "QLinearConv":
            input_scale, whole, scale, zero, bias = (values[node.input[i]] for i in (1, 3, 4, 5, 8))
            weight = ((whole.T.astype(np.float32) - zero) * scale).T
            bias = bias * input_scale * scale
        elif node.op_type == "Conv":
            weight, bias = values[node.input[1]], values[node.input[2]]
        else:
            continue
        # Such as /body/body.0/body.0.0/Conv and /body/body.2/conv/Conv.
        *parents, own, _ = node.name.strip("/").split("/")
        name = f"{parents[-1]}.conv" if own == "conv" else own
        found[name] = torch.tensor(weight.copy()).float(), torch.tensor(bias.copy()).float()
    return found


def _restore_with_norm(
    layer: nn.Conv2d, norm: nn.BatchNorm2d, weight: Tensor, bias: Tensor
) -> torch.utils.hooks.RemovableHandle:
    """Export folded the norm into the kernel. The next batch gives it statistics again."""
    if layer.in_channels == 1 and weight.shape[1] > 1:  # earlier files do not group their pixels
        weight = torch.tensor(ungrouped(weight.numpy(), layer.weight.shape, int(layer.padding[1])))
        bias = bias[: layer.out_channels]
    scale = weight.flatten(1).square().mean(1).sqrt().clamp(min=1e-6) / KERNEL_SIZE
    layer.weight.data.copy_(weight / scale[:, None, None, None])

    def unfold(_: nn.Module, inputs: tuple[Tensor]) -> None:
        norm.running_var, norm.running_mean = variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        norm.weight.data.copy_((variance + norm.eps).sqrt() * scale)
        norm.bias.data.copy_(mean * scale + bias)

    return norm.register_forward_pre_hook(unfold)


def _restore_head(head: nn.Conv2d, weight: Tensor, bias: Tensor, *, in_rows: bool) -> None:
    """An earlier network may have fewer classes, and a reader no middle row."""
    assert head.bias is not None
    own_weight = head.weight.data.zero_()
    own_bias = head.bias.data.fill_(UNSEEN)
    if in_rows and len(bias) != len(own_bias):
        known = len(bias) // 2
        own_bias.view(ROWS, -1)[1, 0] = 0
        own_weight.view(ROWS, -1, head.in_channels)[::2, :known] = weight.view(2, known, -1)
        own_bias.view(ROWS, -1)[::2, :known] = bias.view(2, known)
    else:
        own_weight[: len(bias)], own_bias[: len(bias)] = weight, bias
