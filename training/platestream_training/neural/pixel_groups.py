"""A network's first layer in a form that gives the same numbers several times faster.

ONNX Runtime's quick int8 convolution needs at least four input channels, and a grey picture has
one. But neighbouring pixels lie in memory just as the channels of one pixel do. So the layer
takes a group of pixels as its channels, and gives the results of several places at once.
"""

import math

import numpy as np
import onnx
from onnx import helper, numpy_helper

from platestream_shared.arrays import Floats, Ints

CHANNELS_AT_ONCE = 64
"""How many output channels the convolution computes in one sweep."""
WEIGHT, PER_CHANNEL = 3, (4, 5, 8)
"""Among a QLinearConv's inputs: the weight; and its scale, its zero point and the bias."""


def group_pixels(graph: onnx.GraphProto) -> None:
    """Change the first layer, in place. A picture's width must then be a multiple of the group."""
    position, layer = next((i, n) for i, n in enumerate(graph.node) if n.op_type == "QLinearConv")
    constants = {tensor.name: tensor for tensor in graph.initializer}
    settings = {setting.name: setting.ints for setting in layer.attribute}
    weight = numpy_helper.to_array(constants[layer.input[WEIGHT]])
    channels = len(weight)
    stride = settings["strides"][1]
    padding = settings["pads"][1]
    places = CHANNELS_AT_ONCE // channels
    group = places * stride

    changed = {WEIGHT: _grouped(weight, places, stride, padding)}
    for index in PER_CHANNEL:
        changed[index] = np.tile(numpy_helper.to_array(constants[layer.input[index]]), places)
    for index, values in changed.items():
        name = layer.input[index]
        constants[name].CopyFrom(numpy_helper.from_array(values, name))

    # Along a row, the layer now counts in groups.
    width = changed[WEIGHT].shape[3]
    left = math.ceil(padding / group)
    settings["kernel_shape"][1], settings["strides"][1] = width, 1
    settings["pads"][1], settings["pads"][3] = left, width - 1 - left

    pixels, features = layer.input[0], layer.output[0]
    layer.input[0], layer.output[0] = "grouped_pixels", "grouped_features"
    for node in reversed(_with_channels(graph, "grouped_features", features, channels)):
        graph.node.insert(position + 1, node)
    for node in reversed(_with_channels(graph, pixels, "grouped_pixels", group)):
        graph.node.insert(position, node)


def ungrouped(weight: Floats, shape: tuple[int, ...], padding: int) -> Floats:
    """The weight of this shape that a grouped one was made from."""
    channels, _, height, width = shape
    first_place = weight[:channels].transpose(0, 2, 3, 1).reshape(channels, 1, height, -1)
    start = -padding % weight.shape[1]
    return first_place[..., start : start + width]


def _grouped(weight: Ints, places: int, stride: int, padding: int) -> Ints:
    """A copy of the kernel for each place, moved to where that place looks, in whole groups."""
    channels, _, height, width = weight.shape
    group = places * stride
    starts = [-padding % group + place * stride for place in range(places)]
    groups = math.ceil((starts[-1] + width) / group)
    copies = np.zeros((places, channels, height, groups * group), weight.dtype)
    for copy, start in zip(copies, starts, strict=True):
        copy[..., start : start + width] = weight[:, 0]
    return copies.reshape(places * channels, height, groups, group).transpose(0, 3, 1, 2)


def _with_channels(
    graph: onnx.GraphProto, source: str, target: str, channels: int
) -> list[onnx.NodeProto]:
    """Divide each row anew. The runtime keeps channels last, so it drops both transposes."""
    shape, before, after = (f"{target}_{part}" for part in ("shape", "before", "after"))
    graph.initializer.append(numpy_helper.from_array(np.array([0, 0, -1, channels]), shape))
    return [
        helper.make_node("Transpose", [source], [before], perm=[0, 2, 3, 1]),
        helper.make_node("Reshape", [before, shape], [after]),
        helper.make_node("Transpose", [after], [target], perm=[0, 3, 1, 2]),
    ]
