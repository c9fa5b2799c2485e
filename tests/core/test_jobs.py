import sys
import time

import pytest

from frustum_lod_addon.jobs import processes


def test_a_worker_that_hangs_at_its_exit_still_gives_its_result(monkeypatch):
    monkeypatch.setattr(processes, "_GRACE_SECONDS", 0.1)
    code = "import time, frustum_lod_addon.jobs.processes as jobs; jobs.serve(lambda n, _: n + 1); time.sleep(600)"
    job = processes.Job([sys.executable, "-c", code], 1)
    deadline = time.monotonic() + 60
    while not job.done:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert job.result() == 2


def test_a_crash_keeps_the_whole_log():
    code = "import frustum_lod_addon.jobs.processes as jobs; print('first\\n' * 50); jobs.serve(lambda n, _: 1 / n)"
    with pytest.raises(processes.WorkerCrash, match="ZeroDivisionError") as crash:
        processes.Job([sys.executable, "-c", code], 0).result()
    log = crash.value.log.read_text()
    crash.value.log.unlink()
    assert log.splitlines().count("first") == 50
    assert "Traceback" in log
