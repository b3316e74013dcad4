"""A compiler from a jaxpr, written for one lane, to a machine-code kernel that runs many lanes.

translate   jaxpr -> program; `expansions` rewrites composite primitives in simpler ones
sharing     values that are always equal are computed once
analysis    which values differ between lanes, and which arrays are worth storing
lowering    program -> LLVM text, by the tables in `element_rules`, `views`, `updates` and `folds`
cpu         the target: vector width, entry point, machine code, memory layout
"""

from bandax.fuse.cpu import CpuKernel, choose_lanes
from bandax.fuse.program import Unsupported
from bandax.fuse.translate import KeyGenerator, translate

__all__ = ["CpuKernel", "KeyGenerator", "Unsupported", "choose_lanes", "translate"]
