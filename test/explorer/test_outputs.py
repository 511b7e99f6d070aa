"""`import` and `merge` lose nothing that their output held."""

import subprocess

import pytest
from explorer import (
    LOGIC,
    TABLE_HEADER,
    attempt,
    bare_explorer,
    explore,
    refusal,
    sizes_in,
    written,
)


def row(m, speed):
    return f"gfx942,Card,{m},8,8,1,gemm_fp16_rcr_default,0,{speed}"


def table(path, *rows):
    return written(path, TABLE_HEADER + "".join(f"{each}\n" for each in rows))


NOTED = f"""\
# wavetile tuning table version 1
# A cold room.
arch,device,m,n,k,batch,instance,split_k,speed,owner
# Once more?
{row(1, 5)},"Lee, Kim"
"""


def test_import_adds_to_a_table(tmp_path):
    logic, output = written(tmp_path / "logic.yaml", LOGIC), written(tmp_path / "t", NOTED)
    for _ in range(2):
        explore("import", logic, "-o", output)
        assert output.read_text().startswith(NOTED)
        assert len(sizes_in(output)) == 3
    written(logic, LOGIC.replace("7000", "6000"))
    assert "it has another entry for 512x256x64" in refusal("import", logic, "-o", output)
    assert ",7000," in output.read_text()
    explore("import", logic, "-o", output, "--force")
    assert ",6000," in output.read_text()


def test_merge_adds_to_a_third_table(tmp_path):
    output = written(tmp_path / "t", NOTED)
    base = table(tmp_path / "base", row(2, 5))
    explore("merge", base, table(tmp_path / "more", row(3, 5)), "-o", output)
    merged = f"{NOTED}{row(2, 5)},\n{row(3, 5)},\n"
    assert output.read_text() == merged
    rival = table(tmp_path / "rival", row(1, 9))
    assert "it has another entry for 1x8x8" in refusal("merge", base, rival, "-o", output)
    assert output.read_text() == merged


@pytest.mark.parametrize("output", ["noted", "faster", "new"])
def test_merge_keeps_comments_and_columns(output, tmp_path):
    noted, faster = written(tmp_path / "noted", NOTED), table(tmp_path / "faster", row(1, 9))
    explore("merge", noted, faster, "-o", tmp_path / output)
    assert (tmp_path / output).read_text() == NOTED.replace(row(1, 5), row(1, 9))


def test_merges_at_once_keep_all_entries(tmp_path):
    output = table(tmp_path / "t")
    commands = [
        [bare_explorer(), "merge", output, table(tmp_path / str(m), row(m, 5)), "-o", output]
        for m in range(1, 17)
    ]
    assert [process.wait() for process in list(map(subprocess.Popen, commands))] == [0] * 16
    assert sorted(size[0] for size in sizes_in(output)) == list(range(1, 17))


@pytest.mark.parametrize("output", ["t", "new"])
def test_a_failed_write_leaves_nothing_behind(output, tmp_path):
    logic, old = written(tmp_path / "logic.yaml", LOGIC), written(tmp_path / "t", NOTED)
    result = attempt(
        "prlimit", "--fsize=0", bare_explorer(), "import", logic, "-o", tmp_path / output
    )
    assert result.returncode == 1
    assert f"{output}: cannot write: File too large" in result.stderr
    assert sorted(tmp_path.iterdir()) == [logic, old]
    assert old.read_text() == NOTED
