"""Vector arithmetic for AVX-512, AVX2 and NEON. All of the package's LLVM IR is here.

A function marked `@traced` can be called from a kernel. It runs once, at compile time, on `Value`
objects whose operators emit instructions, so its Python loops and lists unroll into registers.
Use `loop` and `when` for control flow that must happen at run time.
"""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
_FLAGS = _FEATURES.split(",")
LANES = 8 if "+avx512f" in _FLAGS else 4 if "+avx" in _FLAGS else 2
REGISTERS = 32 if LANES == 8 or _TRIPLE.startswith(("aarch64", "arm64")) else 16

_DOUBLE = ir.DoubleType()
_INDEX = ir.IntType(64)
_INT32 = ir.IntType(32)

# The function being emitted. Numba compiles under one lock, so one slot is enough.
_builder: Any = None


def _operator(on_floats: str, on_integers: str, swapped: bool = False) -> Callable[..., Value]:
    def apply(self: Value, other: Any) -> Value:
        a, b = _matched(other, self) if swapped else _matched(self, other)
        return Value(getattr(_builder, on_floats if self.is_float else on_integers)(a, b))

    return apply


def _comparison(sign: str) -> Callable[..., Any]:
    def apply(self: Value, other: Any) -> Value:
        compare = _builder.fcmp_ordered if self.is_float else _builder.icmp_signed
        return Value(compare(sign, *_matched(self, other)))

    return apply


class Value:
    """A number, or a vector of numbers, in the code being emitted."""

    def __init__(self, code: Any) -> None:
        self.code = code
        self.lanes = getattr(code.type, "count", 1)
        self.element = getattr(code.type, "element", code.type)
        self.is_float = not isinstance(self.element, ir.IntType)

    __add__ = _operator("fadd", "add")
    __radd__ = _operator("fadd", "add", swapped=True)
    __sub__ = _operator("fsub", "sub")
    __rsub__ = _operator("fsub", "sub", swapped=True)
    __mul__ = _operator("fmul", "mul")
    __rmul__ = _operator("fmul", "mul", swapped=True)
    __truediv__ = _operator("fdiv", "sdiv")
    __and__ = _operator("", "and_")
    __rtruediv__ = _operator("fdiv", "sdiv", swapped=True)
    __lshift__ = _operator("", "shl")
    __rshift__ = _operator("", "ashr")
    __lt__ = _comparison("<")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")

    def __neg__(self) -> Value:
        return Value(_builder.fneg(self.code))

    def __bool__(self) -> bool:
        raise TypeError("a traced value has no truth at compile time: use `when` or `select`")

    def shaped(self, element: Any) -> Any:
        return element if self.lanes == 1 else ir.VectorType(element, self.lanes)

    def to_double(self, signed: bool = True) -> Value:
        if self.element == _DOUBLE:
            return self
        convert = "fpext" if self.is_float else "sitofp" if signed else "uitofp"
        return Value(getattr(_builder, convert)(self.code, self.shaped(_DOUBLE)))

    def to_index(self) -> Value:
        """A whole float as an integer."""
        return Value(_builder.fptosi(self.code, self.shaped(_INDEX)))

    def reinterpreted(self) -> Value:
        """The same 64 bits, as an integer if they were a float, and the reverse."""
        return Value(_builder.bitcast(self.code, self.shaped(_INDEX if self.is_float else _DOUBLE)))

    def widened(self) -> Value:
        """An unsigned integer as an index."""
        return Value(_builder.zext(self.code, self.shaped(_INDEX)))

    def words(self) -> tuple[Value, Value]:
        """The upper and lower 32 bits of 64-bit integers."""
        upper = _builder.lshr(*_matched(self, 32))
        narrow = self.shaped(_INT32)
        return Value(_builder.trunc(upper, narrow)), Value(_builder.trunc(self.code, narrow))


class Pointer:
    """An address in the code being emitted. Offsets count elements, and nothing need be aligned."""

    def __init__(self, code: Any, element: Any = _DOUBLE) -> None:
        self.element = element
        self.code = _builder.bitcast(code, element.as_pointer())

    @classmethod
    def at(cls, address: Value, dtype: Any = np.float64) -> Pointer:
        dtype = np.dtype(dtype)
        floats = {4: ir.FloatType(), 8: _DOUBLE}
        element = floats[dtype.itemsize] if dtype.kind == "f" else ir.IntType(8 * dtype.itemsize)
        return cls(_builder.inttoptr(address.code, element.as_pointer()), element)

    @property
    def address(self) -> Value:
        return Value(_builder.ptrtoint(self.code, _INDEX))

    def __add__(self, offset: Value | int) -> Pointer:
        return Pointer(_builder.gep(self.code, [_index(offset)]), self.element)

    def __getitem__(self, offset: Value | int) -> Value:
        return self.load(offset, 1)

    def load(self, offset: Value | int = 0, lanes: int = LANES) -> Value:
        kind = self.element if lanes == 1 else ir.VectorType(self.element, lanes)
        return Value(_builder.load(Pointer((self + offset).code, kind).code, align=1))

    def __setitem__(self, offset: Value | int, value: Value) -> None:
        _builder.store(value.code, Pointer((self + offset).code, value.code.type).code, align=1)

    def prefetch(self) -> None:
        """Ask for this line in the second-level cache. Any address is safe."""
        target = Pointer(self.code, ir.IntType(8)).code
        _call("llvm.prefetch.p0", ir.VoidType(), target, _INT32(0), _INT32(2), _INT32(1))


class Variable:
    """A value that a run-time loop updates."""

    def __init__(self, initial: Value) -> None:
        self._slot = cgutils.alloca_once(_builder, initial.code.type)
        self.value = initial

    @property
    def value(self) -> Value:
        return Value(_builder.load(self._slot))

    @value.setter
    def value(self, new: Value) -> None:
        _builder.store(new.code, self._slot)

    @property
    def pointer(self) -> Pointer:
        return Pointer(self._slot)


def _index(value: Value | int) -> Any:
    return value.code if isinstance(value, Value) else _INDEX(value)


def _matched(*operands: Any) -> list[Any]:
    """The operands' code, with constants and scalars spread to the widest of them."""
    widest = max((x for x in operands if isinstance(x, Value)), key=lambda x: x.lanes)
    values = (x if isinstance(x, Value) else Value(widest.element(x)) for x in operands)
    return [splat(value, widest.lanes).code for value in values]


def _call(name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return _builder.call(cgutils.get_or_insert_function(_builder.module, kind, name), arguments)


def _math(name: str, *operands: Any) -> Value:
    codes = _matched(*operands)
    lanes = Value(codes[0]).lanes
    suffix = "f64" if lanes == 1 else f"v{lanes}f64"
    return Value(_call(f"llvm.{name}.{suffix}", codes[0].type, *codes))


def fma(a: Any, b: Any, c: Any) -> Value:
    """a * b + c with one rounding, even on a CPU that must emulate it."""
    return _math("fma", a, b, c)


def multiply_add(a: Any, b: Any, c: Any) -> Value:
    """a * b + c, fused where that is faster."""
    return _math("fmuladd", a, b, c)


def sqrt(a: Value) -> Value:
    return _math("sqrt", a)


def maximum(a: Any, b: Any) -> Value:
    """`a` if it is NaN."""
    return select(a < b, b, a)


def minimum(a: Any, b: Any) -> Value:
    """`a` if it is NaN."""
    return select(a > b, b, a)


def select(condition: Value, if_true: Any, if_false: Any) -> Value:
    return Value(_builder.select(condition.code, *_matched(if_true, if_false)))


def nan_where(value: Value, condition: Value) -> Value:
    """The float `value`, or NaN where the condition holds: cheaper than a `select`."""
    mask = _builder.sext(condition.code, value.shaped(_INDEX))
    return Value(_builder.or_(value.reinterpreted().code, mask)).reinterpreted()


def any_lane(condition: Value) -> Value:
    return Value(_builder.bitcast(condition.code, ir.IntType(condition.lanes))).equals(0).equals(0)


def splat(value: Value | float, lanes: int = LANES) -> Value:
    if not isinstance(value, Value):
        value = Value(_DOUBLE(value))
    if value.lanes == lanes:
        return value
    single = ir.VectorType(value.element, 1)(ir.Undefined)
    vector = Value(_builder.insert_element(single, value.code, _INT32(0)))
    return _shuffle(vector, vector, [0] * lanes)


def from_lanes(scalars: Sequence[Value]) -> Value:
    vector = ir.VectorType(scalars[0].element, len(scalars))(ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = _builder.insert_element(vector, scalar.code, _INT32(lane))
    return Value(vector)


def _shuffle(a: Value, b: Value, lanes: Sequence[int]) -> Value:
    if len(lanes) == 1:
        return Value(_builder.extract_element(a.code, _INT32(lanes[0])))
    mask = ir.VectorType(_INT32, len(lanes))(list(lanes))
    return Value(_builder.shuffle_vector(a.code, b.code, mask))


def halves(vector: Value) -> tuple[Value, Value]:
    lanes = range(vector.lanes)
    half = vector.lanes // 2
    return _shuffle(vector, vector, lanes[:half]), _shuffle(vector, vector, lanes[half:])


def join(a: Value, b: Value) -> Value:
    return _shuffle(a, b, range(2 * a.lanes))


def _exchange(a: Value, b: Value, run: int) -> tuple[Value, Value]:
    """Swap the odd runs of `run` lanes in a with the even runs in b."""
    first = [i + (a.lanes - run if i & run else 0) for i in range(a.lanes)]
    return _shuffle(a, b, first), _shuffle(a, b, [i + run for i in first])


def transpose(rows: Sequence[Value]) -> list[Value]:
    rows = list(rows)
    run = 1
    while run < len(rows):
        for i in range(len(rows)):
            if not i & run:
                rows[i], rows[i + run] = _exchange(rows[i], rows[i + run], run)
        run *= 2
    return rows


def sum_lanes(*vectors: Value) -> Value:
    """One lane for each of 1, 2 or 4 vectors, holding the sum of its lanes."""
    count = len(vectors)
    run = 1
    while len(vectors) > 1 and run < vectors[0].lanes:
        pairs = (_exchange(a, b, run) for a, b in zip(vectors[::2], vectors[1::2], strict=True))
        vectors = tuple(a + b for a, b in pairs)
        run = run * 2
    if len(vectors) == 2:
        return join(*vectors)
    total = vectors[0]
    while total.lanes > count:
        first, second = halves(total)
        total = first + second
    return total


def loop(start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
    """A run-time `range`. LLVM leaves it as written, which also keeps compiling short."""
    bounds = (_index(start), _index(stop), _INDEX(step))
    with cgutils.for_range_slice(_builder, *bounds, intp=_INDEX) as (index, _):
        yield Value(index)
        latch = _builder.block
    module = _builder.module
    hints = [
        module.add_metadata(["llvm.loop.unroll.disable"]),
        module.add_metadata(["llvm.loop.isvectorized", _INT32(1)]),
    ]
    identity = ir.MDValue(module, [], name=str(len(module.metadata)))
    identity.operands = (identity, *hints)  # LLVM names a loop by a node that holds itself
    latch.terminator.set_metadata("llvm.loop", identity)


@contextlib.contextmanager
def when(condition: Value) -> Iterator[None]:
    """A run-time `if`."""
    with _builder.if_then(condition.code):
        yield


def call_address(address: Value, *arguments: Value | Pointer) -> None:
    """Call a `jit.callback` whose arguments are all integers."""
    codes = [(x.address if isinstance(x, Pointer) else x).code for x in arguments]
    kind = ir.FunctionType(ir.VoidType(), [_INDEX] * len(codes))
    _builder.call(_builder.inttoptr(address.code, kind.as_pointer()), codes)


def traced[Function: Callable[..., Any]](results: int = 0) -> Callable[[Function], Function]:
    """Let kernels call a function of `Value`s that returns `results` floats.

    Arrays arrive as a `Pointer` to their first element.
    """
    result = {0: types.none, 1: types.float64}.get(results, types.UniTuple(types.float64, results))

    def register(function: Function) -> Function:
        def infer(*arguments: Any) -> Any:
            return result

        infer.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        type_callable(function)(lambda context: infer)

        @lower_builtin(function, types.VarArg(types.Any))
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            global _builder
            _builder = builder

            def wrap(kind: Any, code: Any) -> Value | Pointer:
                if not isinstance(kind, types.Array):
                    return Value(code)
                data = context.make_array(kind)(context, builder, code).data
                return Pointer(data, context.get_data_type(kind.dtype))

            returned = function(*map(wrap, signature.args, arguments, strict=True))
            if results > 1:
                return context.make_tuple(builder, result, [x.code for x in returned])
            return returned.code if results else context.get_dummy_value()

        return function

    return register
