import re
from pathlib import Path

from machine import ROOT, python

import wavetile_torch as wt


def test_the_package_has_the_headers_and_their_version():
    def headers(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}

    assert headers(Path(wt.__file__).with_name("include")) == headers(ROOT / "include")
    numbers = re.findall(
        r"VERSION_\w+ (\d+)\n", (ROOT / "include/wavetile/version.hpp").read_text()
    )
    assert wt.__version__ == ".".join(numbers)


def test_info():
    answer = python("-m", "wavetile_torch", "info", WAVETILE_SIMULATE="gfx950", CXX="none")
    assert f"wavetile-torch {wt.__version__}" in answer.stdout, answer.stderr
    assert "target sim_gfx950\n  Wavetile cannot find the compiler none" in answer.stdout
