import pytest
import torch
from bounds import exact
from machine import DEVICE, needs_gpu, needs_simulator, normal

import wavetile_torch as wt
from wavetile_torch import _instances, _replay, _tables, _targets

DEFAULT = "gemm_bf16_rcrn_default_multid_MultiDAdd_d1"
TILE = DEFAULT.replace("default", "auto_auto_auto_True_True_True_auto_128x128x0_0x0x0_0x0x0")
HEADER = "# wavetile tuning table version 1\narch,device,m,n,k,batch,instance,split_k,speed\n"


@pytest.fixture(autouse=True)
def no_table_stays():
    yield
    _instances.loaded_table.cache_clear()
    _replay.forget_plans()


def test_an_instance_by_name():
    x, weight, bias = normal(9, 64), normal(24, 64), normal(24)
    assert {DEFAULT, TILE} < set(wt.instances())
    (exact(x) @ exact(weight).t + exact(bias)).check(wt.linear(x, weight, bias, instance=TILE))
    (exact(x) @ exact(weight).t).check(wt.linear(x, weight, instance=TILE.upper()))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("fastest", "no instance of this name"),
        (f'{TILE}">', "no instance of this name"),
        ("gemm_fp8-bf16_rcr_default", "the call is bf16_rcrn"),
    ],
)
def test_a_wrong_name(name, message):
    with pytest.raises(RuntimeError, match=message):
        wt.linear(normal(9, 64), normal(24, 64), instance=name)


def test_a_table_guides_the_nearest_sizes(tmp_path):
    weight, bias = normal(24, 256), normal(24)
    arch = _targets.default_target().arch
    assert wt.select("linear", normal(9, 256), weight, bias) == DEFAULT
    path = tmp_path / "table.csv"
    path.write_text(
        f"{HEADER}{arch},any,9,24,256,1,{TILE},2,0\n{arch},any,64,24,256,1,{DEFAULT},0,0\n"
        f"gfx906,any,12,24,256,1,{DEFAULT},0,0\n"
    )
    wt.load_table(path)
    for tokens, name in ((9, TILE), (12, TILE), (40, DEFAULT)):
        x = normal(tokens, 256)
        assert wt.select("linear", x, weight, bias) == name
        (exact(x) @ exact(weight).t + exact(bias)).check(wt.linear(x, weight, bias))


def test_the_caches_own_table_is_loaded(tmp_path, monkeypatch):
    path, arch = tmp_path / "table.csv", _targets.default_target().arch
    entry = _tables.Entry(arch, "any", 9, 24, 256, 1, TILE, 0, 1.5)
    for size in (entry, entry._replace(m=900, instance=DEFAULT)):
        _tables.Tables(_targets.default_target()).add(path, [size])
    monkeypatch.setattr(_instances, "own_table_path", lambda: path)
    _instances.loaded_table.cache_clear()
    assert wt.select("linear", normal(9, 256), normal(24, 256), normal(24)) == TILE


def test_a_wrong_table(tmp_path):
    (tmp_path / "table.csv").write_text(f"{HEADER}gfx942,any,9,24,256,1,fastest,0,0\n")
    with pytest.raises(RuntimeError, match=r"table.csv:3.*fastest"):
        wt.load_table(tmp_path / "table.csv")


def one_layer():
    model = torch.nn.Sequential(torch.nn.Linear(256, 512, device=DEVICE, dtype=torch.bfloat16))
    wt.convert(model)
    return model


@needs_simulator
def test_the_simulator_gives_no_times(tmp_path):
    with pytest.raises(RuntimeError, match="no clock"):
        wt.profile("linear", normal(9, 64), normal(24, 64))
    with pytest.raises(RuntimeError, match="no clock"):
        wt.tune(one_layer(), normal(9, 256), tmp_path / "table.csv")
    assert not list(tmp_path.iterdir())


@needs_gpu
def test_profile_and_tune(tmp_path):
    model, x, path = one_layer(), normal(384, 256), tmp_path / "table.csv"
    times = wt.profile("linear", x, model[0].weight, model[0].bias)
    assert set(times) == {DEFAULT, TILE}
    assert 0 < next(iter(times.values())) == min(times.values())
    path.write_text(f"{HEADER}# kept\ngfx906,any,12,24,256,1,{DEFAULT},0,0\n")
    wt.tune(model, x, path, tiles=[(128, 128)])
    *old, new = path.read_text().splitlines()[2:]
    assert old[0] == "# kept"
    assert f",384,512,256,1,{wt.select('linear', x, model[0].weight, model[0].bias)}," in new
