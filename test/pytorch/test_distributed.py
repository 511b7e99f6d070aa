from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from machine import needs_simulator, python


@needs_simulator
def test_two_ranks(tmp_path):
    def run(rank):
        script = Path(__file__).with_name("ranks.py")
        return python(script, tmp_path / "store", rank, GLOO_SOCKET_IFNAME="lo")

    with ThreadPoolExecutor(2) as pool:
        ranks = list(pool.map(run, range(2)))
    assert [rank.returncode for rank in ranks] == [0, 0], "\n".join(rank.stderr for rank in ranks)
