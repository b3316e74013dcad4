import ctypes
import functools
import shutil
import sys

import pytest

from bandax.study import devices
from tests.gpu import pretend_driver


@functools.cache
def has_real_driver():
    """Asked before the pretend one, which has the same name, is loaded."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


@pytest.fixture
def driver():
    """The pretend driver, with GPUs that have not been surveyed yet."""
    if sys.platform != "linux" or has_real_driver() or not shutil.which("cc"):
        pytest.skip("the pretend driver needs Linux, a C compiler, and no real driver")
    driver = pretend_driver.install()
    driver.reset(present=True)
    devices.survey_gpus.cache_clear()
    yield driver
    driver.reset(present=False)
    devices.survey_gpus.cache_clear()


@functools.cache
def _pretend_survey():
    return devices.survey_gpus()


@pytest.fixture
def checked_driver(driver, monkeypatch):
    """The pretend driver, with GPUs that have passed their check."""
    survey = _pretend_survey()
    monkeypatch.setattr(devices, "survey_gpus", lambda: survey)
    driver.reset(present=True)
    return driver


@pytest.fixture(params=[pytest.param("real", marks=pytest.mark.gpu), "pretend"])
def gpus(request):
    """The fused engine's backend, on real GPUs and on pretend ones."""
    if request.param == "pretend":
        request.getfixturevalue("checked_driver")
    elif not devices.driver_sees_a_gpu():
        pytest.skip("no NVIDIA GPU")
    survey = devices.survey_gpus()
    assert survey.backend, survey.finding
    return survey.backend
