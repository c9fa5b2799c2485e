import os
import subprocess
import sys

import pytest

from support.commands import ROOT

FILES = int(os.environ.get("FRUSTUM_LOD_FUZZ_FILES", "1000"))


@pytest.mark.slow
def test_a_damaged_file_is_read_or_refused_within_the_caps(tmp_path):
    pytest.importorskip("resource")
    command = [sys.executable, "-m", "support.fuzzing", tmp_path, str(FILES)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert 0.1 * FILES < int(result.stdout) < 0.9 * FILES
