"""One call into the library, as a C++ expression over tensors. cpp/call.hpp is the other side.

Types and layouts go into the expression, and so into the kernel's source. Sizes never do.
"""

import enum
import functools
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import torch
import tvm_ffi
from torch import Tensor

from ._cache import Source
from ._kernels import load
from ._targets import Target, target_of

ELEMENTS = {
    torch.float16: "wt::fp16",
    torch.bfloat16: "wt::bf16",
    torch.float32: "float",
    torch.float64: "double",
    torch.float8_e4m3fn: "wt::e4m3",
    torch.float8_e5m2: "wt::e5m2",
    torch.float8_e4m3fnuz: "wt::e4m3_fnuz",
    torch.float8_e5m2fnuz: "wt::e5m2_fnuz",
    torch.int8: "std::int8_t",
    torch.int32: "std::int32_t",
    torch.int64: "std::int64_t",
}

_SOURCE = """\
{includes}
namespace wavetile_torch {{
{definitions}
wt::Status enqueue(Call& call) {{
  return {expression};
}}
}}

extern "C" __attribute__((visibility("default"))) int __tvm_ffi_run(
    void*, const TVMFFIAny* arguments, int count, TVMFFIAny* result) {{
  return wavetile_torch::Call::serve(arguments, count, result, &wavetile_torch::enqueue);
}}
"""


class Purpose(enum.IntEnum):
    """What to do with a named instance."""

    RUN = 0
    CHECK = 1
    TIME = 2


class Refusal(RuntimeError):
    """An instance's policy does not suit the problem or the device."""


tvm_ffi.register_error("WavetileRefusal", Refusal)


class Launch(NamedTuple):
    function: Callable[..., float]
    settings: bytes
    tensors: list[Tensor]


#: Where this thread's launches are noted, if anywhere.
launch_log: ContextVar[list[Launch] | None] = ContextVar("launch_log", default=None)
#: While this thread has a list here, its calls add their kernels to it and give zeros.
rehearsal: ContextVar[list[tuple[Source, Target]] | None] = ContextVar("rehearsal", default=None)


@contextmanager
def rehearsing() -> Iterator[list[tuple[Source, Target]]]:
    kernels: list[tuple[Source, Target]] = []
    token = rehearsal.set(kernels)
    try:
        # A GPU's backward pass would otherwise run on another thread.
        with torch.autograd.set_multithreading_enabled(False):
            yield kernels
    finally:
        rehearsal.reset(token)


def in_rows(tensor: Tensor) -> Tensor:
    # `contiguous` would keep an empty tensor's odd strides, which would pick another kernel.
    return tensor if tensor.stride(-1) == 1 else tensor.clone(memory_format=torch.contiguous_format)


def as_matrix(tensor: Tensor) -> Tensor:
    """With all but the last dimension joined. Unlike -1, this suits an empty tensor."""
    return tensor.reshape(math.prod(tensor.shape[:-1]), tensor.shape[-1])


def _two_levels(counts: list[int], strides: list[int]) -> list[int]:
    outer_count, count = [1, 1, *counts][-2:]
    outer_stride, stride = [0, 0, *strides][-2:]
    return [count, stride, outer_count, outer_stride]


@functools.cache
def _source_of(subject: str, headers: frozenset[str], definitions: str, expression: str) -> Source:
    includes = "".join(f"#include <{header}>\n" for header in sorted(headers))
    text = _SOURCE.format(includes=includes, definitions=definitions, expression=expression)
    return Source(subject, text)


class Call:
    """Each method that takes a tensor returns the C++ for a view of it."""

    def __init__(self, subject: str, device: torch.device, argument: str = "x") -> None:
        self.target = target_of(device, argument)
        self.swiglu: Sequence[float] = (1.0, math.inf, 0.0)
        self.is_interleaved = False
        self.top_k = 1
        self.split_k = 0
        self.purpose = Purpose.RUN
        self.definitions = ""
        self._subject = subject
        self._headers = {"call.hpp"}
        self._tensors: list[Tensor] = []
        self._outputs: list[Tensor] = []
        self._geometry: list[int] = []

    def include(self, header: str) -> None:
        self._headers.add(header)

    def matrix(
        self,
        tensor: Tensor,
        element: str = "",
        *,
        packing: tuple[int, int] | None = None,
        is_output: bool = False,
    ) -> str:
        """Of 2 to 4 dimensions. Rows of bytes need `packing`: an element's bits, and a count."""
        *counts, rows, columns = tensor.shape
        *strides, row_stride, column_stride = tensor.stride()
        is_by_columns = not packing and column_stride != 1 and row_stride == 1
        if column_stride != 1 and not is_by_columns:
            tensor = in_rows(tensor)
            *strides, row_stride, _ = tensor.stride()
        if packing:
            bits, columns = packing
            *strides, row_stride = [stride * 8 // bits for stride in (*strides, row_stride)]
        ld = column_stride if is_by_columns else row_stride
        geometry = [rows, columns, ld, *_two_levels(counts, strides)]
        layout = "col_major" if is_by_columns else "row_major"
        return self._view(layout, tensor, element, geometry, is_output)

    def output(self, tensor: Tensor) -> str:
        return self.matrix(tensor, is_output=True)

    def outputs(self, tensors: Sequence[Tensor]) -> str:
        views = [self.output(tensor) for tensor in tensors]
        return views[0] if len(views) == 1 else f"wt::outputs({', '.join(views)})"

    def vector(self, kind: str, tensor: Tensor, *, is_output: bool = False) -> str:
        """`kind` is per_row, per_column, scalar or pointer. Leading dimensions make a batch."""
        tensor = in_rows(tensor if tensor.dim() else tensor[None])
        *counts, length = tensor.shape
        *strides, _ = tensor.stride()
        geometry = [1, length, 0, *_two_levels(counts, strides)]
        return self._view(kind, tensor, "", geometry, is_output)

    def array(self, tensor: Tensor) -> str:
        """Two arguments: a pointer and a count."""
        return f"{self.vector('pointer', tensor)}, call.length({len(self._tensors) - 1})"

    def run(self, function: str, *arguments: str) -> float:
        """Enqueues `function(arguments)`. Returns its microseconds, if it is timed."""
        expression = f"{function}({', '.join(arguments)})"
        source = _source_of(self._subject, frozenset(self._headers), self.definitions, expression)
        if (kernels := rehearsal.get()) is not None:
            kernels.append((source, self.target))
            for output in self._outputs:
                output.zero_()
            return 0.0
        integers = (self.is_interleaved, self.top_k, self.split_k, self.purpose, *self._geometry)
        settings = struct.pack(f"3d{len(integers)}q", *self.swiglu, *integers)
        launch = Launch(load(source, self.target).run, settings, self._tensors)
        microseconds = launch.function(settings, *self._tensors)
        if (log := launch_log.get()) is not None:
            log.append(launch)
        return microseconds

    def _view(
        self, kind: str, tensor: Tensor, element: str, geometry: list[int], is_output: bool
    ) -> str:
        self._tensors.append(tensor)
        self._geometry += geometry
        if is_output:
            self._outputs.append(tensor)
        element = ("" if is_output else "const ") + (element or ELEMENTS[tensor.dtype])
        return f"call.{kind}<{element}>({len(self._tensors) - 1})"
