"""A script stands in for the compiler, except where a test needs a kernel that runs."""

import logging
import multiprocessing
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from machine import normal, python

import wavetile_torch as wt
from wavetile_torch import _compilers
from wavetile_torch._cache import Source, library_for
from wavetile_torch._call import rehearsing
from wavetile_torch._targets import TARGETS

SOURCE, TARGET = Source("a test", "// text\n"), TARGETS["gfx942"]
COMPILER = """#!/bin/sh
[ "$1" != --version ] || exec echo {version}
echo $$ >>"$(dirname "$0")/runs"
echo "half" >binary
sleep "${{PAUSE:-0}}"
cat kernel.cpp >binary
"""
processes = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    """Makes a compiler of some version the current one, in a folder that needs quoting."""

    def use(version):
        path = tmp_path / f"hipcc{version}"
        path.write_text(COMPILER.format(version=version))
        path.chmod(0o755)
        monkeypatch.setenv("HIPCXX", str(path))

    monkeypatch.setenv("WAVETILE_CACHE_DIR", str(tmp_path / "a cache; $HOME"))
    use(1)
    return use


def runs(folder):
    return [int(line) for line in (folder / "runs").read_text().split()]


def test_the_key_has_the_source_the_target_and_the_compiler(compiler, tmp_path):
    paths = [library_for(SOURCE, TARGET), library_for(SOURCE, TARGETS["gfx950"])]
    paths.append(library_for(SOURCE._replace(text="// other\n"), TARGET))
    compiler(2)
    paths.append(library_for(SOURCE, TARGET))
    compiler(1)
    assert library_for(SOURCE, TARGET) == paths[0]
    assert len(set(paths)) == len(runs(tmp_path)) == 4


def test_no_size_is_in_a_source():
    with rehearsing() as kernels:
        for tokens, n, k in ((1, 8, 8), (0, 24, 64), (77, 5, 131)):
            x, weight = normal(tokens, k, grad=True), normal(n, k, grad=True)
            wt.linear(x, weight, normal(n), normal(tokens, n)).sum().backward()
    assert (len(kernels), len(set(kernels))) == (9, 3)


def test_eight_processes_compile_once(compiler, tmp_path, monkeypatch):
    monkeypatch.setenv("PAUSE", "0.3")
    with processes.Pool(8) as pool:
        (path,) = set(pool.starmap(library_for, [(SOURCE, TARGET)] * 8, chunksize=1))
    assert path.read_text() == SOURCE.text
    assert len(runs(tmp_path)) == 1


def compile_slowly(scratch):
    os.setsid()
    os.environ.update(PAUSE="60", TMPDIR=str(scratch))
    library_for(SOURCE, TARGET)


def test_a_killed_compile_does_no_harm(compiler, tmp_path):
    process = processes.Process(target=compile_slowly, args=[tmp_path])
    process.start()
    while process.is_alive() and not (tmp_path / "runs").exists():
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.join()
    assert library_for(SOURCE, TARGET).read_text() == SOURCE.text


@pytest.mark.parametrize("damage", [b"", b"// test\n"])
def test_a_damaged_entry_is_made_again(damage, compiler):
    library_for(SOURCE, TARGET).write_bytes(damage)
    assert library_for(SOURCE, TARGET).read_text() == SOURCE.text


def test_a_long_compile_shows_progress(compiler, monkeypatch, caplog):
    monkeypatch.setenv("PAUSE", "0.3")
    monkeypatch.setattr(_compilers, "_QUIET_SECONDS", 0.01)
    with caplog.at_level(logging.WARNING):
        library_for(SOURCE, TARGET)
    assert "compiling a test for gfx942" in caplog.text


def test_with_no_compiler(compiler, monkeypatch):
    path = library_for(SOURCE, TARGET)
    monkeypatch.setenv("HIPCXX", "no-such-hipcc")
    assert library_for(SOURCE, TARGET) == path
    with pytest.raises(wt.CompileError, match=r"^[^\n]*no-such-hipcc for gfx90a[^\n]*precompile`$"):
        library_for(SOURCE, TARGETS["gfx90a"])


def test_a_cache_that_cannot_be_written(compiler, tmp_path, monkeypatch):
    monkeypatch.setenv("WAVETILE_CACHE_DIR", str(tmp_path / "hipcc1"))
    with pytest.raises(wt.CompileError, match="WAVETILE_CACHE_DIR"):
        library_for(SOURCE, TARGET)


def test_the_precompile_command(compiler, tmp_path):
    command = ("-m", "wavetile_torch", "precompile")
    first = python(*command, "--target", "gfx942", "--weights", "int4")
    assert "10 kernels are ready" in first.stdout, first.stderr
    like = ("--like", os.environ["WAVETILE_CACHE_DIR"])
    assert python(*command, *like, "--target", "gfx90a", "gfx942").returncode == 0
    assert len(runs(tmp_path)) == 20


def test_a_new_process_runs_what_was_precompiled():
    x = normal(4, 8)
    wt.precompile(lambda: wt.linear(x, x))
    program = (
        "import torch, wavetile_torch as wt\n"
        f"x = torch.ones(3, 40, dtype=torch.bfloat16, device='{x.device}')\n"
        "print(wt.linear(x, x).unique().tolist())"
    )
    answer = python("-c", program, CXX="none", CUDACXX="none", HIPCXX="none")
    assert answer.stdout == "[40.0]\n", answer.stderr
    assert torch.equal(wt.linear(x.fill_(1), x), x.new_full((4, 4), 8))


def test_other_threads_compute_during_precompile():
    x, results = normal(4, 8).fill_(1), []
    with ThreadPoolExecutor(1) as pool:
        wt.precompile(lambda: results.append(pool.submit(wt.linear, x, x).result()))
    assert torch.equal(results[0], x.new_full((4, 4), 8))


def test_a_rehearsal_includes_the_backward_pass():
    x = normal(4, 8).requires_grad_()
    with rehearsing() as kernels:
        y = wt.linear(x, x.detach())
        forward = len(kernels)
        y.sum().backward()
    assert len(kernels) > forward


def test_precompile_cannot_wipe_a_models_weights():
    layer = torch.nn.Linear(128, 8)
    model = torch.nn.Sequential(layer)
    with pytest.raises(RuntimeError, match="cannot quantise within precompile"):
        wt.precompile(lambda: wt.convert(model, weights="int4"))
    assert model[0] is layer
