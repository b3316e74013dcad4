import pytest

pytest.register_assert_rewrite("tests.toys")


@pytest.fixture(params=["fused", "xla"])
def engine(request):
    return request.param
