import platform
import subprocess
import sys

import pytest

# Prints a digest of some studies' outcomes. With arguments, it compiles for that older processor.
STUDIES = """
import hashlib, sys
import llvmlite.binding as llvm
if len(sys.argv) > 1:
    llvm.get_host_cpu_name = lambda: sys.argv[1]
    llvm.get_host_cpu_features = lambda: llvm.FeatureMap.fromkeys(sys.argv[2:], True)
import bandax as bx
digest = hashlib.sha256()
for problem in bx.Bernoulli(bx.priors.Beta(0.5, 2), arms=5), bx.Gaussian(bx.priors.Normal(), arms=20):
    result = bx.run(problem, [bx.Thompson(), bx.KLUCB()], horizon=300, trials=100, device="cpu")
    assert {dataset.attrs["engine"] for dataset in result.values()} == {"fused"}
    for dataset in result.values():
        for variable in dataset.values():
            digest.update(variable.values.tobytes())
print(digest.hexdigest())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it compiles for older x86 processors")
def test_results_have_the_same_bits_on_a_processor_with_no_avx_or_fma():
    def digest(*processor):
        command = [sys.executable, "-c", STUDIES, *processor]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    assert digest("x86-64", "sse2") == digest() != ""
