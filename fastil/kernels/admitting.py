"""The check of each array that Python passes to a kernel, which would misread any other kind.

It reads the fields that NumPy's own C macros do, so their places cannot change.
"""

import functools
import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

_BYTE, _INT, _POINTER = ir.IntType(8), ir.IntType(32), cgutils.voidptr_t
_HEAD = ir.ArrayType(_BYTE, object.__basicsize__)
# The starts of PyArrayObject and PyArray_Descr, and the fields that are read.
_ARRAY = ir.LiteralStructType([_HEAD, _POINTER, _INT, *4 * [_POINTER], _INT])
_AXES, _DTYPE, _FLAGS = 2, 6, 7
_DESCRIPTION = ir.LiteralStructType([_HEAD, _POINTER, _BYTE, _BYTE, _BYTE])
_KIND, _BYTE_ORDER = 2, 4
_CONTIGUOUS_AND_ALIGNED = 0x101
_SWAPPED = ord(">" if sys.byteorder == "little" else "<")
# numba's fields, with room for the most axes that NumPy allows.
_ANY_FIELDS = ir.ArrayType(cgutils.intp_t, 5 + 2 * 64)
_ITEM_SIZE = 3
_REFUSAL = "A kernel was given an array of another kind than it declares. This is a bug in fastil."


def _field(builder: Any, pointer: Any, struct: Any, index: int) -> Any:
    typed = builder.bitcast(pointer, struct.as_pointer())
    return builder.load(cgutils.gep_inbounds(builder, typed, 0, index))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _write_check(function: Any, context: Any) -> None:
    builder = ir.IRBuilder(function.append_basic_block())
    array, fields, kind, item_size, axes = function.args
    room = builder.bitcast(builder.alloca(_ANY_FIELDS), _POINTER)
    failure = _call(builder, "numba_adapt_ndarray", _INT, array, room)
    with builder.if_then(cgutils.is_null(builder, failure)):
        dtype = _field(builder, array, _ARRAY, _DTYPE)
        flags = builder.not_(_field(builder, array, _ARRAY, _FLAGS))
        tests = [
            ("==", _field(builder, array, _ARRAY, _AXES), axes),
            ("==", builder.and_(flags, _INT(_CONTIGUOUS_AND_ALIGNED)), _INT(0)),
            ("==", _field(builder, dtype, _DESCRIPTION, _KIND), kind),
            ("!=", _field(builder, dtype, _DESCRIPTION, _BYTE_ORDER), _BYTE(_SWAPPED)),
            ("==", _field(builder, room, _ANY_FIELDS, _ITEM_SIZE), item_size),
        ]
        holds = functools.reduce(builder.and_, (builder.icmp_signed(*test) for test in tests))
        with builder.if_then(holds):
            _call(builder, "numba_adapt_ndarray", _INT, array, fields)
            builder.ret(cgutils.false_bit)
    context.get_python_api(builder).err_set_string("PyExc_TypeError", _REFUSAL)
    builder.ret(cgutils.true_bit)


def admit(call: Any, array: Any, fields: Any, dtype: np.dtype[Any], axes: int) -> Any:
    """Fill `fields` if the array is of this kind and in C order. Gives whether it raised."""
    builder = call.builder
    expected = _BYTE(ord(dtype.kind)), cgutils.intp_t(dtype.itemsize), _INT(axes)
    arguments = array, builder.bitcast(fields, _POINTER), *expected
    is_wrong = _call(builder, "fastil_admit", cgutils.bool_t, *arguments)
    if (check := is_wrong.callee).is_declaration:
        # One copy for all of a kernel's arrays, which keeps compiling short.
        check.linkage = "internal"
        check.attributes.add("noinline")
        _write_check(check, call.context)
    return is_wrong
