"""What two of our plain functions become inside a kernel. Importing this module registers them.

Numba wants an overload and its implementation to have equal signatures, so neither is annotated.
"""

# mypy: disable-error-code="no-untyped-def, call-arg"

import math

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from pipeline.core.arrays import exp
from pipeline.core.compiled.kernels import prefetch

_LOG2 = math.log(2)
_SHIFT = 1.5 * 2**52 + 1023  # adding it rounds to k, and leaves the exponent of 2ᵏ in the low bits
_SERIES = np.array([1 / math.factorial(i) for i in reversed(range(13))])


@overload(exp, jit_options={"fastmath": {"contract"}, "forceinline": True})
def _exp(x):
    """2ᵏ times a series in the remainder. The C library's exp is a call, and slower."""

    def series(x):
        x = 709.0 if x > 709.0 else -708.0 if x < -708.0 else x
        shifted = x * (1 / _LOG2) + _SHIFT
        rest, total = x - (shifted - _SHIFT) * _LOG2, 0.0
        for i in range(13):
            total = total * rest + _SERIES[i]
        return total * np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)

    return series


@intrinsic
def _prefetch_line(typing_context, address):
    def emit(context, builder, signature, arguments):
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_long, as_data = number(0), number(3), number(1)
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        builder.call(function, [pointer, for_reading, keep_long, as_data])
        return context.get_dummy_value()

    return types.void(types.intp), emit


@overload(prefetch, jit_options={"forceinline": True})
def _prefetch(X, start, stop):
    def lines(X, start, stop):
        first = np.intp(X.ctypes.data) + np.intp(start) * X.strides[0]
        size = (np.intp(stop) - np.intp(start)) * X.strides[0]
        for offset in range(0, min(size + 63, 1024), 64):  # the CPU follows on by itself
            _prefetch_line(first + offset)

    return lines
