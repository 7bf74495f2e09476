"""Runs the checks on a Hopper if there is one, and else on the simulator through CPU tensors."""

import pytest
import torch
from support import DEVICE


def pytest_report_header():
    return f"kittens: on {torch.cuda.get_device_name() if DEVICE == 'cuda' else 'the simulator, at small sizes'}"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
