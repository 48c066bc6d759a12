"""Arrays whose references are not counted, because someone else keeps them alive.

Every array that a kernel is given is one. Counting is atomic, and numba does it at each assignment
and call: in an inner loop that costs several times the arithmetic, and it would be two fifths of
all the code to compile.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from fastil.kernels.admitting import admit


class Borrowed(types.Array):  # type: ignore[misc]
    """A slice of one is borrowed too. So would a copy be, and nothing would ever free it."""

    def __init__(self, array: Any) -> None:
        details = array.dtype, array.ndim, array.layout, not array.mutable
        super().__init__(*details, name=f"borrowed {array.name}", aligned=array.aligned)

    def copy(self, *changes: Any, **named: Any) -> "Borrowed":
        return Borrowed(super().copy(*changes, **named))


@register_model(Borrowed)
class _BorrowedModel(models.ArrayModel):  # type: ignore[misc]
    """An array's fields, with nothing to count among them, and passed in one piece."""

    def traverse(self, builder: Any) -> list[Any]:
        return []

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def _as_it_is(self, builder: Any, value: Any) -> Any:
        return value

    as_argument = from_argument = as_data = from_data = as_return = from_return = _as_it_is


@unbox(Borrowed)  # type: ignore[untyped-decorator]
def _unbox(kind: Any, array: Any, call: Any) -> Any:
    """Read an array's fields if it is of this kind, and allocate no owner."""
    fields = cgutils.alloca_once(call.builder, call.context.get_value_type(kind))
    is_wrong = admit(call, array, fields, np.dtype(str(kind.dtype)), kind.ndim)
    return NativeValue(call.builder.load(fields), is_error=is_wrong)


@intrinsic  # type: ignore[untyped-decorator]
def borrow(_: Any, array: Any) -> Any:
    """An array that a kernel made, for a helper.

    numba frees an array once its name cannot be met again. So borrow it inside the loop that
    needs it, and do not leave that loop early afterwards.
    """

    def generate(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
        fields = context.make_array(array)(context, builder, codes[0])
        fields.meminfo = fields.meminfo.type(None)
        return fields._getvalue()

    return Borrowed(array)(array), generate
