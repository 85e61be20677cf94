"""A temporary directory is removed only when no process, on any host, has locked it."""

import os
import stat

import pytest

from fim_sql.engines import temp_directory

fcntl = pytest.importorskip("fcntl")


@pytest.fixture
def switch_host(monkeypatch):
    """Over NFS a lock on a directory stays on its host, and only one on a file open for writing is shared."""
    flock = fcntl.flock

    def lock_over_nfs(descriptor, operation):
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            assert fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", lock_over_nfs)
    return lambda: monkeypatch.setattr(temp_directory, "_open_directories", set())


def test_answitch_host_removes_only_stale_directories(tmp_path, switch_host):
    with temp_directory.TempDirectory(tmp_path) as live:
        (file := live.allocate_path()).write_text("rows")
        (abandoned := tmp_path / f"{temp_directory.PREFIX}killed").mkdir()
        (abandoned / temp_directory.LOCK_FILE).touch()
        switch_host()
        temp_directory.remove_stale_directories(tmp_path)
        assert (list(tmp_path.iterdir()), file.read_text()) == ([live.path], "rows")
    assert not list(tmp_path.iterdir())


def test_a_directory_that_the_first_release_has_locked_is_kept(tmp_path):
    (old_directory := tmp_path / f"{temp_directory.PREFIX}old").mkdir()
    descriptor = os.open(old_directory, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    temp_directory.remove_stale_directories(tmp_path)
    assert old_directory.exists()
    os.close(descriptor)
    temp_directory.remove_stale_directories(tmp_path)
    assert not old_directory.exists()
