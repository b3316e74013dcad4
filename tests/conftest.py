import os

import pytest

# Where there is a GPU, several test processes share it.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
pytest.register_assert_rewrite("tests.toys", "tests.gpu.studies")


@pytest.fixture(params=["fused", "xla"])
def engine(request):
    return request.param
