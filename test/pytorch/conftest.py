"""Tests of the Python package, which `.ci/pytorch` installs and runs."""

import pytest
import torch


def pytest_configure(config):
    config.addinivalue_line("markers", "pretrained: downloads a model from Hugging Face")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(1)
