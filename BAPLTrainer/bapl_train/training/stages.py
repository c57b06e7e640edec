"""A backbone as five stages that can be frozen, rewired to do the same arithmetic in fewer passes over memory."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from bapl.network.torch_runtime import Network


def split_into_stages(network: Network) -> nn.Sequential:
    """Stages that share their parameters with `network`, whose own structure stays as it is stored."""
    for module in list(network.modules()):
        for name, child in module.named_children():
            if isinstance(child, nn.ReLU):
                setattr(module, name, _ReLU())
    layers: list[Any] = list(network.features)
    if hasattr(network.features, "denseblock1"):
        stages: list[list[Any]] = [layers[:4]]
        for block, (norm, relu, conv, pool) in zip(layers[4:10:2], layers[5:10:2], strict=True):
            # Averaging commutes with a 1 x 1 convolution, and doing it first leaves a quarter of the work.
            stages.append([_DenseStage(block, norm), relu, pool, conv])
        stages.append([_DenseStage(layers[10], layers[11]), layers[12]])
    elif hasattr(network.features, "layer1"):
        stages = [layers[:4], *([layer] for layer in layers[4:])]
    else:
        ends = [index + 1 for index, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d)]
        stages = [layers[first:end] for first, end in zip([0, *ends], ends, strict=False)]
    return nn.Sequential(*(nn.Sequential(*stage) for stage in stages))


class _DenseStage(nn.Module):
    """A dense block and the normalisation after it.

    Every layer of the block normalises the same channels by the same batch statistics. Here each channel is
    standardised once, as it is made, and the layers apply only their own scale and shift.
    """

    def __init__(self, block: Any, closing_norm: Any) -> None:
        super().__init__()
        self.block, self.closing_norm = block, closing_norm

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return self.closing_norm(self.block(x))
        means, variances = (torch.zeros_like(self.closing_norm.running_mean) for _ in range(2))
        x = _standardised(x, means, variances, 0)
        for layer in self.block.values():
            new = layer.conv1(layer.relu1(_scaled(x, layer.norm1, means, variances)))
            new = layer.conv2(layer.relu2(layer.norm2(new)))
            x = torch.cat([x, _standardised(new, means, variances, x.shape[1])], dim=1)
        return _scaled(x, self.closing_norm, means, variances)


def _standardised(x: Tensor, means: Tensor, variances: Tensor, first: int) -> Tensor:
    """Also notes the batch's statistics, from channel `first` on."""
    channels = slice(first, first + x.shape[1])
    mean, variance = torch.zeros_like(means[channels]), torch.ones_like(means[channels])
    x = functional.batch_norm(x, mean, variance, training=True, momentum=1.0)
    means[channels], variances[channels] = mean, variance
    if x.requires_grad:  # its gradient is a slice of a wider tensor, for which torch has only a slow kernel
        x.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
    return x


def _scaled(x: Tensor, norm: Any, means: Tensor, variances: Tensor) -> Tensor:
    norm.running_mean.lerp_(means[: x.shape[1]], norm.momentum)
    norm.running_var.lerp_(variances[: x.shape[1]], norm.momentum)
    zero, one = torch.zeros_like(norm.running_mean), torch.full_like(norm.running_var, 1 - norm.eps)
    return functional.batch_norm(x, zero, one, norm.weight, norm.bias, eps=norm.eps)


class _ReLU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return _IntegerReLU.apply(x) if x.dtype == torch.bfloat16 and x.is_cpu else x.relu_()


class _IntegerReLU(torch.autograd.Function):
    """A bfloat16 has the sign of the integer with its bits, and a CPU compares those without converting them."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        x.view(torch.int16).clamp_min_(0)
        context.mark_dirty(x)
        context.save_for_backward(x)
        return x

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (output,) = context.saved_tensors
        passed = torch.ops.aten.threshold_backward(gradient.view(torch.int16), output.view(torch.int16), 0)
        return passed.view(torch.bfloat16)
