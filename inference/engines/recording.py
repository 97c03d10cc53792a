"""A small model's log-density and gradient, recorded as a list of operations on arrays.

On a small graph nearly all of a gradient's time goes to Pyro's handlers, the distributions'
constructors and autograd's bookkeeping. A recording has none of them, and no operation whose
inputs are constant.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from bgat_pyro.inference.engines.numpy_ops import NUMPY_OPS

FIRST_CHECKS, CHECK_PERIOD = 4, 1000
"""A recording is compared with the model at its first calls, and then once in this many."""

TOLERANCE = 1e-3
"""The share of its largest value by which a result may differ, as sums in single precision do."""

LARGEST_INPUT = 20_000
"""With more coordinates, arithmetic takes the time, and a recording would only take memory."""

_SHAPE_ONLY = {"ones_like", "zeros_like", "full_like", "new_zeros", "new_ones", "new_empty"}
_SHAPED_BY_VALUES = {"nonzero", "masked_select", "_unique2"}


class Gradients:
    """Call it with a position for the value of `function` there, and its gradient.

    A function that branches on its input's values, draws random numbers or leaves torch cannot be
    replayed. It is then evaluated as it is.
    """

    def __init__(self, function: Callable[[Tensor], Tensor], example: Tensor) -> None:
        self.function, self.example, self.calls = function, example, 0
        self.replay: _Replay | None = None
        if example.is_cpu and len(example) <= LARGEST_INPUT:
            self._direct(example)  # What the model caches at its first call must not be recorded.
            with _Recording(example) as recording:
                outputs = self._direct(example)
            self.replay = recording.finish(outputs)

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        self.calls += 1
        checked = self.calls <= FIRST_CHECKS or self.calls % CHECK_PERIOD == 0
        if self.replay:
            value, gradient = replayed = self.replay(position)
        if checked or not self.replay:
            value, gradient = _arrays(self._direct(torch.from_numpy(position).to(self.example)))
            if (
                self.replay
                and np.isfinite(gradient).all()
                and not _same(replayed, [value, gradient])
            ):
                self.replay = None
        return float(value), gradient

    def _direct(self, point: Tensor) -> list[Tensor]:
        leaf = point.detach().requires_grad_()
        value = self.function(leaf)
        return [value.detach(), *torch.autograd.grad(value, leaf)]


@dataclass
class _Replay:
    """Each value has a slot. A step reads its arguments from slots, and writes to another."""

    slots: list[Any]
    steps: list[tuple[Callable[..., Any], list[int], int]] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)

    def __call__(self, position: np.ndarray) -> list[Any]:
        slots, read = self.slots, self.slots.__getitem__
        slots[0] = position.astype(slots[0].dtype)
        with np.errstate(all="ignore"):
            for function, inputs, output in self.steps:
                slots[output] = function(*map(read, inputs))
        return [slots[slot] for slot in self.outputs]

    def keep(self, value: Any) -> int:
        self.slots.append(value)
        return len(self.slots) - 1

    def add(self, function: Callable[..., Any], inputs: list[int], result: Any) -> int:
        self.steps.append((function, inputs, self.keep(result)))
        return len(self.slots) - 1


class _Recording(TorchDispatchMode):
    """Watches torch's operations, and keeps those that depend on the input."""

    def __init__(self, example: Tensor) -> None:
        super().__init__()
        self.replay, self.faithful = _Replay([_arrays(example)]), True
        # Each tensor is kept beside its slot, so that no other takes its id.
        self.varying = {id(example): (0, example)}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise torch imports its compiler, which takes seconds.

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = op.overloadpacket.__name__, kwargs or {}
        if torch.Tag.nondeterministic_seeded in op.tags or self._varies(list(kwargs.values())):
            self.faithful = False
        if not (self.faithful and self._varies(args)) or name in _SHAPE_ONLY:
            return op(*args, **kwargs)
        inputs = [self._slot(argument) for argument in args]
        result = op(*args, **kwargs)
        if name in _SHAPED_BY_VALUES or not isinstance(result, Tensor | list | tuple):
            self.faithful = False  # The model may branch on a number, or a length.
        elif name == "detach" and isinstance(result, Tensor):
            self.varying[id(result)] = inputs[0], result
        else:
            function = _translate(op, args, kwargs, [self.replay.slots[i] for i in inputs], result)
            self._name(result, self.replay.add(function, inputs, _arrays(result)))
        return result

    def finish(self, outputs: list[Tensor]) -> _Replay | None:
        """Return the replay that gives these tensors, if it can be trusted so far."""
        self.replay.outputs = [self._slot(output) for output in outputs]
        return self.replay if self.faithful else None

    def _name(self, result: Any, slot: int) -> None:
        self.varying[id(result)] = slot, result
        for index, part in enumerate(() if isinstance(result, Tensor) else result):
            self._name(part, self.replay.add(itemgetter(index), [slot], _arrays(part)))

    def _slot(self, value: Any) -> int:
        if id(value) in self.varying:
            return self.varying[id(value)][0]
        if self._varies(value):
            parts = [self._slot(part) for part in value]
            return self.replay.add(lambda *parts: parts, parts, _arrays(value))
        return self.replay.keep(_arrays(value))

    def _varies(self, value: Any) -> bool:
        if isinstance(value, list | tuple):
            return any(map(self._varies, value))
        return id(value) in self.varying


def _translate(op: Any, args: Any, kwargs: Any, arrays: list[Any], result: Any) -> Any:
    """Return NumPy's equal of a call if it gives the same result, or else torch's own on arrays."""
    if function := NUMPY_OPS.get(op.overloadpacket.__name__):
        function = partial(function, **kwargs) if kwargs else function
        with suppress(TypeError, ValueError, IndexError), np.errstate(all="ignore"):
            found, wanted = function(*arrays), _arrays(result)
            # Of several results, the later ones may be torch's own working space.
            if _same(*((found, wanted) if isinstance(result, Tensor) else (found[0], wanted[0]))):
                return function
    return lambda *arrays: _arrays(op(*_tensors(arrays, args), **kwargs))


def _arrays(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_arrays(part) for part in value]
    return value.numpy(force=True).copy()[()] if isinstance(value, Tensor) else value


def _tensors(value: Any, like: Any) -> Any:
    if isinstance(like, list | tuple):
        return [_tensors(*pair) for pair in zip(value, like, strict=True)]
    return torch.from_numpy(np.array(value)).to(like.dtype) if isinstance(like, Tensor) else value


def _same(found: Any, wanted: Any) -> bool:
    if isinstance(wanted, list):
        return all(_same(*pair) for pair in zip(found, wanted, strict=True))
    room = TOLERANCE * np.abs(wanted.astype(float)).max(initial=0)
    return np.shape(found) == wanted.shape and np.allclose(found, wanted, 0, room)
