"""From LLVM text to a module that is ready for a target's code generator."""

import threading
from typing import Any

import llvmlite.binding as llvm

LOCK = threading.Lock()  # held while compiling

# The code is vectorised and unrolled already, so it needs only tidying. LLVM's standard pipeline is
# slower, and its search for checksum loops takes exponential time on a long formula.
_PASSES = (
    "always_inliner",
    "sroa",
    "instruction_combine",
    "simplify_cfg",
    "new_gvn",
    "instruction_combine",
    "aggressive_dce",
)


def optimised(source: str, machine: Any) -> Any:
    module = llvm.parse_assembly(source, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    for name in _PASSES:
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module
