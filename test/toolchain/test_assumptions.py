"""What the code must not assume of compilers, runtimes and the tools that rewrite it."""

import re
import shutil

import compilers
import ptx
import pytest
from assembly import PROBE, probe_definitions

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")
TO_ASSEMBLY = ("-Wall", "-Wextra", "-Werror", "--cuda-device-only", "-S", "-o", "-")
ONE_POLICY = "-DPROBE_HOW=Policy{.tile = {64, 64}}"
GFX950 = [
    pytest.param(compilers.hip("gfx950"), id="clang22"),
    pytest.param(
        compilers.clang20("gfx950"),
        id="clang20",
        marks=[
            pytest.mark.full,
            pytest.mark.skipif(not compilers.CLANG20.exists(), reason="no clang 20"),
        ],
    ),
]


@pytest.mark.parametrize("operands", ["e4m3:mx x e4m3", "e5m2 x e2m1:mx"])
def test_no_scale_of_an_mfma_is_a_constant(operands):
    """Read before registers are chosen, since only clang 20 and 21 would choose an SGPR."""
    flags = (*probe_definitions(operands, "rc"), ONE_POLICY, "-emit-llvm", *TO_ASSEMBLY)
    code = compilers.run(*compilers.hip("gfx950"), *flags, PROBE)
    scales = re.findall(r"call .*@llvm.amdgcn.mfma.scale.*i32 (\S+), i32 0, i32 (\S+)\)", code)
    assert scales
    assert all(a.startswith("%") and b.startswith("%") for a, b in scales)


@pytest.mark.parametrize("command", GFX950)
def test_mx_times_a_plain_operand(command):
    policy = "-DPROBE_HOW=Policy{.tile = {128, 128}, .pipeline = Pipeline::async}"
    flags = (*probe_definitions("e4m3 x e4m3:mx", "rc"), policy, *TO_ASSEMBLY)
    code = compilers.run(*command, *flags, PROBE)
    files = re.findall(r"v_mfma_scale\w+ (?:\S+, ){4}(\w)\w*, (\w)", code)
    assert set(files) == {("v", "v")}
    assert re.search(r"buffer_load_dwordx4 .* lds$", code, re.MULTILINE)


@pytest.mark.parametrize("command", GFX950)
def test_a_conversion_of_fp6_never_overwrites_its_source(command, tmp_path):
    source = tmp_path / "fp6.cpp"
    source.write_text("""#include <wavetile/quantize.hpp>
        using namespace wavetile;
        template <class T> bool both_ways(float* x, void* codes, e8m0* scales, Index n) {
          const auto narrow = mx(row_major<T>(codes, n, n), row_major(scales, n, n / 32));
          return quantize(row_major(x, n, n), narrow).ok() &&
                 dequantize(narrow, row_major(x, n, n)).ok();
        }
        template bool both_ways<e2m3>(float*, void*, e8m0*, Index);
        template bool both_ways<e3m2>(float*, void*, e8m0*, Index);
    """)
    conversions = re.findall(
        r"v_cvt_scalef32_(\w*[fb][pf]6\w*) (.*)", compilers.run(*command, *TO_ASSEMBLY, source)
    )
    names = {"2xpk16_fp6_f32", "2xpk16_bf6_f32", "pk32_f32_fp6", "pk32_f32_bf6"}
    assert {name for name, _ in conversions} == names
    for _, operands in conversions:
        destination, *sources = (
            set(range(int(first), int(last) + 1))
            for first, last in re.findall(r"v\[(\d+):(\d+)\]", operands)
        )
        assert not destination & set.union(*sources), operands


@pytest.mark.parametrize(
    ("target", "wave_size"),
    [("gfx9-4-generic", 64), ("gfx9-generic", 64), ("gfx900", 64), ("gfx1100", 32)],
)
def test_other_targets_get_stand_ins_that_the_host_can_tell(target, wave_size):
    """architecture_test.cpp has the host's side."""
    wave = ("-U__AMDGCN_WAVEFRONT_SIZE", f"-D__AMDGCN_WAVEFRONT_SIZE={wave_size}")
    policy = "-DPROBE_HOW=Policy{.tile = {32, 32}, .warps = {1, 1, 1}}"
    code = compilers.run(*compilers.hip(target), *wave, policy, *TO_ASSEMBLY, PROBE)
    bounds = re.findall(r"max_flat_workgroup_size: (\d+)\s+\.name: +\w+gemm_kernel", code)
    assert set(bounds) == {"1"}


@needs_nvcc
def test_hopper_kernels_wait_before_they_touch_memory_or_end(tmp_path):
    """A dependent launch waits only for the kernel just in front, which must pass the wait on."""
    source = tmp_path / "calls.cpp"
    source.write_text("""#include <wavetile/wavetile.hpp>
        using namespace wavetile;
        bool calls(e4m3* x, fp16* y, float* z, const int* sizes, Index n) {
          constexpr Policy small{.tile = {64, 64}};
          const auto fp8 = row_major(x, n, n);
          const auto half = row_major(y, n, n);
          return gemm<small>(scaled(fp8, z), block_scaled<128, 128>(fp8, row_major(z, n, n)),
                             output(fp8, {.scale = z, .amax = z}), fuse(Add{}, half)).ok() &&
                 grouped_gemm<small>(row_groups(sizes, n), half, batched(half, n, 0), half).ok();
        }
    """)
    compilers.run(*compilers.nvcc(), "-ptx", source, "-o", tmp_path / "calls.ptx")
    kernels = ptx.parse((tmp_path / "calls.ptx").read_text())
    for kind in ("prepass_kernel", "gemm_kernel", "reduce_kernel"):
        assert any(kind in name for name in kernels)
    for name, lines in kernels.items():
        if "occupy_sm" in name:
            continue
        # The compiler may move a load of what it takes for constant ahead of the wait.
        assert not any(".global.nc" in line for line in lines), name
        early = ptx.reached_without(lines, "griddepcontrol.wait")
        assert not [line for line in early if ".global" in line and "prefetch" not in line], name
        # One warp that waits holds its block, and in the GEMM that is any producer.
        start = next((i for i, line in enumerate(lines) if "setmaxnreg.dec" in line), 0)
        early = ptx.reached_without(lines, "griddepcontrol.wait", start)
        assert not [line for line in early if re.search(r"\b(ret|exit);", line)], name


def test_hipify_writes_over_no_header():
    """PyTorch names a file's translation by replacing these words, or else by adding `_hip`."""
    paths = [str(path.relative_to(compilers.INCLUDE)) for path in compilers.INCLUDE.rglob("*")]
    assert "wavetile/gemm.hpp" in paths
    assert not [path for path in paths if re.search(r"cuda|CUDA|THC|_hip\.", path)]


def test_the_headers_compile_with_cudas_names_replaced(tmp_path):
    """Hipify replaces some of these, and more with each release."""
    for header in shutil.copytree(compilers.INCLUDE, tmp_path / "include").rglob("*.hpp"):
        text = header.read_text().replace("__CUDACC__", "__HIPCC__").replace("__nv_", "__hip_")
        header.write_text(re.sub(r"\bcuda(?=[A-Z_])", "hip", text))
    compiler, *flags = compilers.hip("gfx942")
    also = ("-include", "wavetile/instance.hpp", "--cuda-device-only")
    result = compilers.attempt(
        compiler, f"-I{tmp_path}/include", *flags, *also, ONE_POLICY, "-fsyntax-only", PROBE
    )
    assert result.returncode == 0, result.stdout
