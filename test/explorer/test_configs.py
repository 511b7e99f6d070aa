"""`list`: Composable Kernel's configs, and the instances that they come to."""

import json
import re

import pytest
from explorer import DATA, explore, refusal, sample

DEFAULT = DATA / "default.json"


def changed(tmp_path, **values):
    """The default config with other candidates. None removes a parameter."""
    config = json.loads(DEFAULT.read_text())
    for key, value in values.items():
        sections = [section for section in config.values() if isinstance(section, dict)]
        section = next((section for section in sections if key in section), config)
        section[key] = value
        if value is None:
            del section[key]
    (tmp_path / "config.json").write_text(json.dumps(config, indent=1))
    return tmp_path / "config.json"


@pytest.mark.parametrize(("arch", "shapes"), [("gfx942", 80), ("gfx950", 128), ("sm_90a", 6)])
def test_the_default_config_keeps_every_tile_that_fits(arch, shapes):
    names = explore("list", "--config", DEFAULT, "--arch", arch, "--dtype", "fp16").stdout.split()
    assert len(set(names)) == len(names) == shapes * 2 * 3 * 2
    assert len({re.search(r"(_\d+x\d+x\d+){3}", name)[0] for name in names}) == shapes


def test_names_follow_composable_kernel():
    assert (
        "gemm_bf16_crcc_compv4_cshuffle_intrawave_False_False_False_True_"
        "256x128x32_4x2x1_16x32x16_multid_Gelu_d2"
    ) in explore("list", DEFAULT, "--dtype", "bf16", "--layout", "crc").stdout.split()


@pytest.mark.parametrize(
    ("name", "combinations"),
    [
        ("dispatcher_default_config", 1536),
        ("dispatcher_readme_example", 8192),
        ("dispatcher_sample_kernel_config", 32),
        ("gemm_user_provided_config", 256),
        ("gemm_universal_default_config", 38880),
        ("gemm_multi_d_default_config", 2488320),
        ("gemm_benchmark", 65610),
    ],
)
def test_each_combination_of_a_real_config_is_valid_or_has_a_reason(name, combinations):
    result = explore("list", "--config", sample(f"configs/{name}.json"), "--arch", "gfx942")
    summary, *reasons = result.stderr.splitlines()
    assert f": {combinations} combinations" in summary
    rejected = sum(int(reason.split()[0]) for reason in reasons)
    assert 0 < len(result.stdout.split()) == combinations - rejected


def test_our_default_config_has_composable_kernels_values():
    theirs = explore("list", sample("configs/dispatcher_default_config.json"), "--arch", "gfx950")
    assert theirs.stdout == explore("list", DEFAULT, "--arch", "gfx950").stdout


def test_what_is_not_implemented_is_a_reason(tmp_path):
    config = changed(
        tmp_path,
        pipeline=["compv4", "compv9"],
        elementwise_ops=["Relu", "Swish"],
        num_d_tensors=[1, 9],
    )
    result = explore("list", config, "--arch", "gfx950")
    assert len(result.stdout.split()) == 256
    assert "1024  pipeline: 'compv9' is not implemented" in result.stderr
    assert "512  elementwise_ops: 'Swish' is not implemented" in result.stderr
    assert "256  an instance has at most 4 Ds" in result.stderr
    result = explore("list", changed(tmp_path, datatype={"a": "int16", "b": "int16", "c": "int32"}))
    assert result.stdout == ""
    assert "1536  'int16-int16-int32' is not implemented" in result.stderr


@pytest.mark.parametrize(
    ("types", "start"),
    [
        ({"a": "int8", "b": "int8", "c": "int32"}, "gemm_int8_rprr_compv3_"),
        ({"a": "fp16", "b": "pk_int4", "c": "fp16"}, "gemm_fp16-int4-fp16_rprr_compv3_"),
    ],
)
def test_integers_and_the_preshuffle_pipeline_give_instances(types, start, tmp_path):
    config = changed(tmp_path, pipeline=["preshufflev2"], datatype=types)
    names = explore("list", config, "--arch", "gfx942").stdout.split()
    assert names
    assert all(name.startswith(start) for name in names)


def test_a_config_may_name_its_types_layout_and_target(tmp_path):
    types = {"a": "fp8", "b": "fp8", "c": "bf16", "acc": "fp32"}
    result = explore(
        "list", changed(tmp_path, datatype=types, layout="ccr", gpu_targets=["gfx950"])
    )
    assert result.stdout.startswith("gemm_fp8-bf16_ccrr_")
    assert result.stderr.startswith("gfx950")


@pytest.mark.parametrize(
    ("values", "options", "start"),
    [
        ({"gpu_target": "gfx950", "datatype": "fp8"}, (), "gfx950 fp8 "),
        ({"gpu_targets": "gfx942;gfx950", "datatype": "fp8"}, (), "gfx942 fp8fnuz "),
        ({"datatype": {"a": "fp8", "b": "bf8", "c": "bf16"}}, (), "gfx942 fp8fnuz-bf8fnuz-bf16 "),
        ({"datatype": "bf8"}, ("--arch", "gfx90a"), "gfx90a bf8fnuz "),
        ({"datatype": "fp8"}, ("--dtype", "fp8"), "gfx942 fp8 "),
    ],
)
def test_a_configs_fp8_is_that_of_its_target(values, options, start, tmp_path):
    assert explore("list", changed(tmp_path, **values), *options).stderr.startswith(start)


@pytest.mark.parametrize(
    "vary",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.upper().replace("FALSE", '"False"').replace("TRUE", "1").encode(),
        lambda text: f"// tuned by hand\n{text}".replace("[2, 4]", '[2.0, "4", 4]').encode(),
        lambda text: text.replace("[16, 32]", '{"values": [16, 32]}').encode(),
        lambda text: text.replace("[2, 4]", '{"min": 2, "max": 4, "exclude": [3]}').encode(),
    ],
)
def test_ordinary_variations_read_the_same(vary, tmp_path):
    (tmp_path / "config.json").write_bytes(vary(DEFAULT.read_text()))
    result, clean = explore("list", tmp_path / "config.json"), explore("list", DEFAULT)
    assert (result.stdout, result.stderr) == (clean.stdout, clean.stderr)


def test_an_unknown_key_gets_a_warning(tmp_path):
    result = explore("list", changed(tmp_path, multi_d={}))
    assert "config.json: 'multi_d' is unknown, and ignored" in result.stderr


WIDE = {"min": 1, "max": 4000}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"tile_k": None}, "tile_config: tile_k is missing"),
        ({"trait_config": []}, "trait_config: it must be an object"),
        (
            {"warp_m": [2, "four"]},
            "tile_config.warp_m[1]: it is 'four', but must be a whole number",
        ),
        ({"warp_m": {"values": [2.5]}}, "tile_config.warp_m.values[0]: it is '2.5'"),
        ({"warp_m": [0]}, "warp_m[0]: it is '0'"),
        ({"warp_m": []}, "tile_config.warp_m: the list is empty"),
        ({"tile_m": {"min": 256, "max": 64}}, "min, 256, is above max, 64"),
        ({"tile_m": {"min": 64, "max": 256, "step": 0}}, "tile_m.step: it is '0'"),
        ({"tile_m": {"min": 64, "max": 64, "exclude": [64]}}, "exclude leaves no value"),
        ({"pad_k": ["maybe"]}, "trait_config.pad_k[0]: it is 'maybe', but must be true or false"),
        ({"pipeline": [4]}, "must be a word: compv3, compv4"),
        ({"tile_m": {"min": 1, "max": 99999}}, "more than the limit of 4096 values"),
        ({"tile_m": WIDE, "tile_n": WIDE}, "6144000000 combinations exceed the limit"),
    ],
)
def test_a_wrong_value_is_named_with_its_place(values, message, tmp_path):
    error = refusal("list", changed(tmp_path, **values))
    assert "config.json: " in error
    assert message in error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "unexpected end of input"),
        ('{\n "tile_config": {\n  "tile_m": [1,]', "line 3, column 16"),
        ('{"layout": "rcr", "Layout": "rrr"}', "'Layout' stands twice"),
        ("[" * 100000, "nests deeper than the limit of 16"),
        (" " * 2**21, "larger than the limit of 1 MiB"),
        ("\0\1", "not a text file"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_config(text, message, tmp_path):
    (tmp_path / "config.json").write_text(text)
    assert message in refusal("list", tmp_path / "config.json")


def test_wrong_options(tmp_path):
    assert "'gfx1100' is not one of gfx906" in refusal("list", DEFAULT, "--arch", "gfx1100")
    assert "dtype 'int16'" in refusal("list", DEFAULT, "--dtype", "int16")
    assert "layout 'nt'" in refusal("list", DEFAULT, "--layout", "nt")
    assert "absent.json: cannot read" in refusal("list", tmp_path / "absent.json")
    assert "Subcommands" in refusal()
