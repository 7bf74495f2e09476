"""Runs the checks on a Hopper if there is one, and else on the simulator through CPU tensors."""

import pytest
import torch
from support import DEVICE, ON_GPU


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_gpu: skipped where there is no Hopper")


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_gpu") and not ON_GPU:
        pytest.skip("skipped: it needs a Hopper GPU")


def pytest_report_header():
    return f"kittens: on {torch.cuda.get_device_name() if DEVICE == 'cuda' else 'the simulator, at small sizes'}"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
