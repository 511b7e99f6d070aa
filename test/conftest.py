"""Tests of what compilers and CMake make of the library, and of the explorer. See `./dev check`."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the wide sweeps")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: a wide sweep, which only --full runs")


def pytest_runtest_setup(item):
    if item.get_closest_marker("full") and not item.config.getoption("--full"):
        pytest.skip("needs --full")
