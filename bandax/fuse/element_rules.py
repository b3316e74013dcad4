"""How to compute one element of each elementwise primitive.

Where LLVM leaves a result undefined (division by zero, a wide shift, a float too large for an
integer), these rules give what JAX gives. No rule carries a fast-math flag.
"""

from collections.abc import Callable
from typing import Any

from jax import lax

from bandax.fuse.builder import Builder, Value, constant
from bandax.fuse.program import Op

ElementRule = Callable[..., Value]  # (builder, op, *operands)
INT_MIN, INT_MAX, UINT_MAX = -(2**31), 2**31 - 1, 2**32 - 1
NAN_BITS = 0x7FC00000


def _by_kind(**instructions: str) -> ElementRule:
    """A rule that picks an instruction by the operands' kind. Each keyword lists the kinds it is for."""
    table = {kind: instruction for kinds, instruction in instructions.items() for kind in kinds}

    def rule(b: Builder, op: Op, *operands: Value) -> Value:
        instruction = table[operands[0].kind]
        if instruction.startswith("llvm."):
            return b.intrinsic(instruction.removeprefix("llvm."), *operands)
        x, y = operands
        return b.compare(instruction, x, y) if "cmp" in instruction else b.binary(instruction, x, y)

    return rule


def _comparison(relation: str) -> ElementRule:
    return _by_kind(f=f"fcmp o{relation}", i=f"icmp s{relation}", ub=f"icmp u{relation}")


def _division(b: Builder, op: Op, x: Value, y: Value) -> Value:
    if x.kind == "f":  # `translate` has expanded a float's remainder
        return b.binary("fdiv", x, y)
    by_zero = trouble = b.compare("icmp eq", y, constant(0))
    if x.kind == "i":
        overflows = b.binary(
            "and", b.compare("icmp eq", x, constant(INT_MIN)), b.compare("icmp eq", y, constant(-1))
        )
        trouble = b.binary("or", by_zero, overflows)
    result = b.binary(("s" if x.kind == "i" else "u") + op.name, x, b.select(trouble, constant(1), y))
    return b.select(by_zero, constant(-1, x.kind) if op.name == "div" else x, result)


def _shift(opcode: str) -> ElementRule:
    def rule(b: Builder, op: Op, x: Value, amount: Value) -> Value:
        if (narrow := b.within(amount, 31)) is None:
            return b.binary(opcode, x, amount)
        shifted = b.binary(opcode, x, b.intrinsic("umin", amount, constant(31)))
        return shifted if opcode == "ashr" else b.select(narrow, shifted, constant(0))

    return rule


def _high_product(b: Builder, op: Op, x: Value, y: Value) -> Value:
    x, y = (b.cast("sext" if value.kind == "i" else "zext", value, "wide") for value in (x, y))
    return b.cast("trunc", b.binary("lshr", b.binary("mul", x, y), constant(32, "wide")), op.outputs[0].kind)


def _leading_zeros(b: Builder, op: Op, x: Value) -> Value:
    if b.target.leading_zeros or not x.per_lane:
        return b.intrinsic("ctlz", x, flags=("i1 false",))
    # Read it off a float's exponent. With a zero after the leading one, rounding cannot carry into that.
    top = b.binary("and", x, b.binary("xor", b.binary("lshr", x, constant(1)), constant(-1)))
    exponent = b.binary("lshr", b.cast("bitcast", b.cast("sitofp", top, "f"), x.kind), constant(23))
    return b.clamp(b.binary("sub", constant(127 + 31), exponent), 32)


def _negate(b: Builder, op: Op, x: Value) -> Value:
    if x.kind == "f":
        return b.pure(f"fneg {b.typed(x)}", "f", x.per_lane)
    return b.binary("sub", constant(0, x.kind), x)


def _absolute(b: Builder, op: Op, x: Value) -> Value:
    return b.intrinsic("fabs", x) if x.kind == "f" else b.intrinsic("abs", x, flags=("i1 false",))


def _round(b: Builder, op: Op, x: Value) -> Value:
    to_even = op.params["rounding_method"] == lax.RoundingMethod.TO_NEAREST_EVEN
    return b.intrinsic("roundeven" if to_even else "round", x)


def _select(b: Builder, op: Op, which: Value, *cases: Value) -> Value:
    if which.kind == "b":
        return b.select(which, cases[-1], cases[0])
    chosen = cases[0]
    for number, case in enumerate(cases[1:], 1):
        chosen = b.select(b.compare("icmp sge", which, constant(number)), case, chosen)
    return chosen


def _float_to_integer(b: Builder, x: Value, kind: str) -> Value:
    opcode, low, high = ("fptosi", INT_MIN, INT_MAX) if kind == "i" else ("fptoui", 0, UINT_MAX)
    result = b.select(b.compare("fcmp oge", x, constant(low, "f")), b.cast(opcode, x, kind), constant(low))
    result = b.select(b.compare("fcmp oge", x, constant(high + 1, "f")), constant(high, kind), result)
    return b.select(b.compare("fcmp uno", x, x), constant(0, kind), result)


def convert(b: Builder, x: Value, kind: str) -> Value:
    if x.kind == kind:
        return x
    if kind == "b":
        return b.compare("fcmp une" if x.kind == "f" else "icmp ne", x, constant(0, x.kind))
    if x.kind == "b":
        return b.select(x, constant(1, kind), constant(0, kind))
    if x.kind == "f":
        return _float_to_integer(b, x, kind)
    if kind == "f":
        return b.cast("sitofp" if x.kind == "i" else "uitofp", x, "f")
    return b.cast("bitcast", x, kind)


def _reinterpret(b: Builder, x: Value, kind: str) -> Value:
    """A NaN's sign and payload depend on the processor that made it, so every NaN shows the same bits."""
    bits = b.cast("bitcast", x, kind)
    if x.kind != "f" or kind == "f":
        return bits
    return b.select(b.compare("fcmp uno", x, x), constant(NAN_BITS, kind), bits)


def _unary(function: Callable[[Builder, Value, str], Value]) -> ElementRule:
    return lambda b, op, x: function(b, x, op.outputs[0].kind)


_add = _by_kind(f="fadd", iu="add", b="or")

ELEMENT_RULES: dict[str, ElementRule] = {
    "abs": _absolute,
    "add": _add,
    "add_any": _add,
    "and": _by_kind(iub="and"),
    "bitcast_convert_type": _unary(_reinterpret),
    "ceil": _by_kind(f="llvm.ceil"),
    "clz": _leading_zeros,
    "convert_element_type": _unary(convert),
    "div": _division,
    "eq": _by_kind(f="fcmp oeq", iub="icmp eq"),
    "float_bits": _unary(lambda b, x, kind: b.cast("bitcast", x, kind)),
    "floor": _by_kind(f="llvm.floor"),
    "fma": _by_kind(f="llvm.fma"),
    "fmuladd": _by_kind(f="llvm.fma"),
    "ge": _comparison("ge"),
    "gt": _comparison("gt"),
    "le": _comparison("le"),
    "lt": _comparison("lt"),
    "max": _by_kind(f="llvm.maximum", i="llvm.smax", u="llvm.umax", b="or"),
    "min": _by_kind(f="llvm.minimum", i="llvm.smin", u="llvm.umin", b="and"),
    "mul": _by_kind(f="fmul", iu="mul", b="and"),
    "mulhi": _high_product,
    "ne": _by_kind(f="fcmp une", iub="icmp ne"),
    "neg": _negate,
    "not": _unary(lambda b, x, kind: b.binary("xor", x, constant(1 if kind == "b" else -1, kind))),
    "or": _by_kind(iub="or"),
    "population_count": _by_kind(iu="llvm.ctpop"),
    "rem": _division,
    "round": _round,
    "select_n": _select,
    "shift_left": _shift("shl"),
    "shift_right_arithmetic": _shift("ashr"),
    "shift_right_logical": _shift("lshr"),
    "sqrt": _by_kind(f="llvm.sqrt"),
    "sub": _by_kind(f="fsub", iu="sub"),
    "xor": _by_kind(iub="xor"),
}


def apply(b: Builder, name: str, *operands: Any) -> Value:
    """One of the rules that need nothing but their operands: arithmetic, logic, comparisons."""
    return ELEMENT_RULES[name](b, None, *operands)
