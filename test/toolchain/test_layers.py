"""That each layer of the library includes only itself and the layers before it."""

import re
from pathlib import Path

import compilers
import pytest

LAYERS = (
    "base",
    "numeric",
    "runtime",
    "problem",
    "tile_order",
    "epilogue",
    "convert",
    "experts",
    "back end",
    "dispatch",
    "registry",
    "front door",
    "reference",
    "sim",
)
# The other headers that lie in no folder are the front door.
BASE = ("config.hpp", "prerequisites.hpp", "utility.hpp", "version.hpp")
# Neither includes the other. "" stands for the files directly in its folder.
BACK_ENDS = ("gfx9", "sm90")
BACK_END_LAYERS = ("target", "warp", "source", "pipeline", "epilogue", "")


def rank_of(path):
    """Its place in the order, or None if its folder has none."""
    folder, *inner = path.parts
    if not inner:
        return (LAYERS.index("base" if path.name in BASE else "front door"),)
    if folder in BACK_ENDS:
        layer = "/".join(inner[:-1])
        is_listed = layer in BACK_END_LAYERS
        return (LAYERS.index("back end"), BACK_END_LAYERS.index(layer)) if is_listed else None
    return (LAYERS.index(folder),) if folder in LAYERS else None


def includes_of(path, root):
    """The library's own files that it includes, from `root`."""
    pattern = re.compile(r'^\s*#\s*include\s*[<"](.+?)[>"]', re.MULTILINE)
    for name in pattern.findall((root / path).read_text()):
        beside = (root / path.parent / name).resolve()
        if name.startswith("wavetile/"):
            yield Path(name).relative_to("wavetile")
        elif beside.is_file():
            yield beside.relative_to(root)


def may_include(path, other):
    crosses_back_ends = {path.parts[0], other.parts[0]} == set(BACK_ENDS)
    return rank_of(other) is not None and rank_of(other) <= rank_of(path) and not crosses_back_ends


def faults_in(root):
    faults = set()
    for path in (file.relative_to(root) for file in root.rglob("*") if file.is_file()):
        if rank_of(path) is None:
            faults.add(f"{path.parent}/ is no layer")
            continue
        wrong = (other for other in includes_of(path, root) if not may_include(path, other))
        faults.update(f"{path} includes {other}" for other in wrong)
    return sorted(faults)


def test_the_library_keeps_the_order():
    root = compilers.INCLUDE / "wavetile"
    assert all((root / name).is_file() for name in BASE)
    faults = faults_in(root)
    assert not faults, "\n".join(faults)


def faults_of_mock(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return faults_in(root.resolve())


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("numeric/a.hpp", "config.hpp"),
        ("gfx9/target/a.hpp", "convert/a.hpp"),
        ("gfx9/warp/a.hpp", "gfx9/target/a.hpp"),
        ("sm90/epilogue/a.hpp", "epilogue/a.hpp"),
        ("sm90/config.hpp", "sm90/epilogue/a.hpp"),
        ("dispatch/a.hpp", "sm90/a.hpp"),
        ("registry.hpp", "registry/a.hpp"),
        ("reference/a.hpp", "gemm.hpp"),
        ("sim/engine/a.cpp", "reference/a.hpp"),
    ],
)
def test_includes_go_one_way(later, earlier, tmp_path):
    files = {later: f"#include <wavetile/{earlier}>", earlier: f"#include <wavetile/{later}>"}
    assert faults_of_mock(tmp_path, files) == [f"{earlier} includes {later}"]


def test_the_back_ends_do_not_include_each_other(tmp_path):
    files = {
        "gfx9/a.hpp": "#include <wavetile/sm90/target/a.hpp>",
        "sm90/a.hpp": "#include <wavetile/gfx9/a.hpp>",
    }
    assert faults_of_mock(tmp_path, files) == [
        "gfx9/a.hpp includes sm90/target/a.hpp",
        "sm90/a.hpp includes gfx9/a.hpp",
    ]


def test_relative_includes_count_and_those_of_other_libraries_do_not(tmp_path):
    text = '#include <vector>\n#include "b.hpp"\n#  include "../runtime/a.hpp"\n'
    files = {"numeric/a.hpp": text, "numeric/b.hpp": "", "runtime/a.hpp": ""}
    assert faults_of_mock(tmp_path, files) == ["numeric/a.hpp includes runtime/a.hpp"]


def test_a_folder_must_be_listed(tmp_path):
    files = {"core/a.hpp": "", "gfx9/other/a.hpp": ""}
    assert faults_of_mock(tmp_path, files) == ["core/ is no layer", "gfx9/other/ is no layer"]
