"""A mistake that the compiler can see gives one short error, which says what to change."""

import re
import shutil
from itertools import pairwise

import compilers
import pytest

PRELUDE = """#include <wavetile/wavetile.hpp>
using namespace wavetile;
struct Nothing {};
struct Rows {
  using Element = fp16;
  using Row = Index;
  using Depth = Index;
  __device__ Row row(Index, Index) const;
  __device__ Depth depth(Index) const;
  __device__ const fp16* address(Row, Depth) const;
};
struct Discard {
  template <class Fragment> __device__ void write(const Fragment&) const {}
};
struct OwnLoop : Pipelined<Policy{.tile = {64, 64}}> {};
struct BadInstruction : OwnLoop {
  template <class> using Instruction = Nothing;
};
"""
CALL = """Status call_{}(fp16* x, float* y) {{
  const auto half = row_major(x, 64, 64);
  [[maybe_unused]] const auto single = row_major(y, 64, 64);
  [[maybe_unused]] const auto fp4 = row_major<e2m1>(static_cast<void*>(x), 64, 64);
  return {};
}}
"""

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")
GFX9 = [
    pytest.param(compilers.simulator(), id="g++"),
    pytest.param(compilers.hip("gfx90a", "gfx942"), id="hip"),
]
EVERY_COMPILER = [*GFX9, pytest.param(compilers.nvcc(), id="nvcc", marks=needs_nvcc)]


@pytest.fixture
def compile_call(tmp_path):
    def attempt(command, *calls):
        source = tmp_path / "call.cpp"
        source.write_text(PRELUDE + "".join(CALL.format(*call) for call in enumerate(calls)))
        return compilers.attempt(*command, "-c", source, "-o", tmp_path / "call.o")

    return attempt


def assert_errors(result, messages):
    """One short error for each message, and no other."""
    lines = result.stdout.splitlines()
    places = [i for i, line in enumerate(lines) if re.search(r"\berror( #\S+)?:", line)]
    assert result.returncode != 0
    assert len(places) == len(messages), result.stdout
    for message in messages:
        assert sum(message in lines[place] for place in places) == 1, result.stdout
    # Compilers put an error's trace before it or after it.
    assert all(end - start < 30 for start, end in pairwise([0, *places, len(lines)])), result.stdout
    assert len(lines) < 30 * len(messages), result.stdout


def assert_one_error(result, message):
    assert_errors(result, [message])


# Mistakes share a source where they can, since most of a compiler's time goes on the headers.
BAD_GFX9_POLICIES = {
    ".tile = {96, 128, 32}, .warps = {4, 1, 1}": "policy.tile.m must be a multiple of warps.m",
    ".warp_tile = {16, 64, 16}": "policy.warp_tile.n must be 16 or 32",
    ".pipeline = Pipeline::async": "policy.pipeline: async needs gfx950",
    ".tile = {256, 256, 128}": "policy.tile: compv4's two buffers",
}


@pytest.mark.parametrize("command", GFX9)
def test_bad_gfx9_policies(compile_call, command):
    command = [*command, '-DWAVETILE_GPU_TARGETS="gfx90a/gfx942"']
    calls = [f"gemm<Policy{{{policy}}}>(half, half, half)" for policy in BAD_GFX9_POLICIES]
    assert_errors(compile_call(command, *calls), BAD_GFX9_POLICIES.values())


NOT_FOR_HOPPER = {
    "gemm<Policy{.tile = {256, 256, 64}}>(half, half, half)": "m * n must be at most 128 * 256",
    "launch(Kernel{AllTiles{}, OwnLoop{}, store(half)}, half, half)": "main loop must be Pipelined",
}


@needs_nvcc
def test_what_hopper_lacks(compile_call):
    assert_errors(compile_call(compilers.nvcc(), *NOT_FOR_HOPPER), NOT_FOR_HOPPER.values())


def test_a_rule_of_some_targets_needs_the_list_of_targets(compile_call):
    call = "gemm<Policy{.tile = {256, 256, 64}}>(half, half, half)"
    command = compilers.hip("gfx942")
    assert compile_call(command, call).returncode == 0
    assert_one_error(
        compile_call([*command, '-DWAVETILE_GPU_TARGETS="gfx942"'], call), "must fit in LDS"
    )


BAD_ARGUMENTS = {
    "gemm(half, single, half)": "A and B must have the same element type",
    "gemm(half, half, row_major<const fp16>(x, 64, 64))": "E must not view const memory",
    "gemm(scaled(half, per_column(y)), half, half)": "A's scales must be one, per_row",
    "gemm(half, half, fp4)": "E and the Ds must be float, fp16, bf16, FP8, int8",
    "gemm(x, half, half)": "A and B must be views",
    "gemm(half, half, y)": "E must be a view",
    "gemm(half, half, half, fuse(Add{}, y))": "each D must be a view",
    "gemm(half, half, half, fuse(Linear{}, half, half))": "the functor must be callable",
}
BROKEN_CONTRACTS = {
    f"launch(Kernel{{{parts}}}, half, half)": message
    for parts, message in (
        ("Nothing{}, Pipelined{}, store(half)", "a tile order is plain data with"),
        ("AllTiles{}, Nothing{}, store(half)", "a main loop needs the constants"),
        ("AllTiles{}, Pipelined{}, half", "an epilogue is store(e), or has"),
    )
} | {"gemm(single, fp4, half)": "unless one has 8 bits or fewer"}
# nvcc looks no further after this one.
BROKEN_SOURCE = {
    "launch(Kernel{AllTiles{}, Pipelined{}, Discard{}}, source(Nothing{}, 64, 64), half)": (
        "an operand source is"
    )
}
PARTS_THAT_DO_NOT_FIT = {
    "gemm(half, source(Rows{}, 64, 64), half)": "pass it as A, or transposed as B",
    "launch(Kernel{row_groups((int*)y, 1), Pipelined{}, Discard{}}, half, half)": (
        "groups need store"
    ),
    "launch(Kernel{AllTiles{}, BadInstruction{}, Discard{}}, half, half)": (
        "an instruction needs the types"
    ),
    "(void)detail::route_of({}, Nothing{}), Status{}": "a target needs",
}


@pytest.mark.parametrize("command", EVERY_COMPILER)
@pytest.mark.parametrize(
    "mistakes",
    [BAD_ARGUMENTS, BROKEN_CONTRACTS, BROKEN_SOURCE],
    ids=["arguments", "parts", "source"],
)
def test_mistakes(compile_call, command, mistakes):
    assert_errors(compile_call(command, *mistakes), mistakes.values())


GATED = "gated(half, Gate::halves)"
IDS = "row_major((int*)y, 64, 1)"
BAD_LAYERS = {
    f"gemm(half, {GATED}, half)": "a gated B needs a functor of gate and up",
    f"gemm(half, half, half, fuse(Add{{}}, {GATED}))": "a gated D needs a gated B",
    "gemm(half, gathered(half, (int*)y, 64), half)": "only A can be gathered",
    "gemm(half, half, outputs(half, half, half, half))": "one, two or three results",
    "gemm(pointer_batch(half, &x, 1), half, column_sums(y))": "only gemm takes a pointer_batch",
    "gemm_list(std::vector{listed(half, half, row_sums(y))})": "gemm_list takes no operand",
    f"moe(half, {IDS}, half, {GATED}, half, half, fuse(SwiGlu{{}}))": "moe's weights must be",
}
BAD_WEIGHTS = {
    "gemm(half, group_scaled<24>(fp4, half), half)": "a group is a power of two from 16",
    "gemm(half, half, row_major((int*)y, 64, 64))": "an int32 E must be the only output",
    "quantize(half, group_scaled<64>(row_major((std::uint8_t*)y, 64, 64), half))": "needs zeros",
    "gemm(half, half, row_major((double*)y, 64, 64))": "if any is double",
    "(void)prepack(source(Rows{}, 64, 64)), Status{}": "prepack takes a matrix",
    "grouped_gemm(depth_groups((int*)y, 1), half, prepack(half), half)": "cannot cut a prepacked B",
    "unswizzle(x, half)": "unswizzle fills a writable matrix",
}


@pytest.mark.parametrize(
    "mistakes", [PARTS_THAT_DO_NOT_FIT, BAD_LAYERS, BAD_WEIGHTS], ids=["parts", "layers", "weights"]
)
def test_parts_that_do_not_fit(compile_call, mistakes):
    assert_errors(compile_call(compilers.simulator(), *mistakes), mistakes.values())


@pytest.mark.parametrize(
    "view",
    [
        "row_major(reinterpret_cast<e2m1*>(x), 1, 2)",
        "MatrixView<const e2m3, Layout::col_major>{reinterpret_cast<e2m3*>(x), 4, 1, 4}",
    ],
)
def test_unpacked_memory_cannot_be_viewed(compile_call, view):
    result = compile_call(compilers.simulator(), f"(void){view}, Status{{}}")
    assert_one_error(result, "has one element in each byte")


def test_fnuz_memory_cannot_be_viewed_as_ocp(compile_call):
    call = "(void)row_major<e4m3>(reinterpret_cast<e4m3_fnuz*>(x), 1, 1), Status{}"
    assert_one_error(compile_call(compilers.simulator(), call), "element type differs")


def without_standard(command):
    return [word for word in command if word != "-std=c++20"]


@pytest.mark.parametrize("command", EVERY_COMPILER)
def test_the_compilers_default_standard(command, tmp_path):
    source = compilers.ROOT / "examples/gemm_mx_fp8/gemm_mx_fp8.cpp"
    result = compilers.attempt(*without_standard(command), "-c", source, "-o", tmp_path / "old.o")
    assert_one_error(result, "needs C++20")


@pytest.mark.parametrize("header", compilers.PUBLIC_HEADERS)
def test_each_header_stops_an_older_standard(header, tmp_path):
    source = tmp_path / "old.cpp"
    source.write_text(f"#include <wavetile/{header}>\nwavetile::Policy policy;\n")
    command = without_standard(compilers.simulator())
    assert_one_error(compilers.attempt(*command, "-fsyntax-only", source), "needs C++20")


def test_a_plain_compiler_is_pointed_to_the_simulator():
    source = compilers.ROOT / "examples/fused_gemm/fused_gemm.cpp"
    result = compilers.attempt(
        "g++", "-std=c++20", f"-I{compilers.INCLUDE}", "-fsyntax-only", source
    )
    assert_one_error(result, "wavetile::sim_gfx942")
