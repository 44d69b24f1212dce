"""Eight processes, overlapping lists, a small cache, and `kill -9`."""

import multiprocessing
import random
import time
from pathlib import Path

from benchmarks.git_server import git
from crawlproj.repos import RepoCache

SIZE, LIMIT = 20_000, 500_000
PROCESSES = multiprocessing.get_context("forkserver")


def work(folder, urls, seed):
    """An assertion that fails shows in its exit code."""
    chance = random.Random(seed)
    for url in chance.choices(urls, k=8):
        with RepoCache(folder, LIMIT, max_age=chance.choice([0, 60])).use(url) as path:
            inode = (path / "ballast").stat().st_ino
            time.sleep(chance.random() / 20)
            assert git(path, "status", "--porcelain") == ""
            assert url.endswith(Path(path, "NAME").read_text())
            assert ((path / "ballast").stat().st_ino, len((path / "ballast").read_bytes())) == (inode, SIZE)


def test_no_clone_is_half_made_or_taken_away_and_nothing_is_left(cache, server):
    urls, chance = [server.publish(f"team/{number}", SIZE) for number in range(8)], random.Random(1)

    def start():
        process = PROCESSES.Process(target=work, args=(cache.folder, chance.sample(urls, 5), chance.random()))
        process.start()
        return process

    workers, killed = [start() for _ in range(8)], []
    for _ in range(16):
        time.sleep(chance.random() / 3)
        killed.append(workers.pop(chance.randrange(8)))
        killed[-1].kill()
        workers.append(start())
    for process in (*workers, *killed):
        process.join(90)
        process.kill()
    assert [process.exitcode for process in workers] == [0] * 8
    assert {process.exitcode for process in killed} <= {0, -9}
    assert -9 in {process.exitcode for process in killed}

    cache.disk.tidy()
    cache.disk.make_room(LIMIT)
    clones = cache.disk.index.clones()
    assert sorted(path.name for path in cache.folder.glob("*/*")) == sorted(clone.key for clone in clones)
    assert cache.disk.index.total_size() == sum(clone.size for clone in clones) <= LIMIT
    for clone in clones:
        with cache.use(clone.url) as path:
            assert git(path, "fsck", "--no-dangling") == ""
