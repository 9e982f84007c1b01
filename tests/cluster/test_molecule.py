import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cluster.site import CHECKOUT


@pytest.mark.slow
def test_the_scenario_converges_changes_nothing_more_and_verifies(lab_session):
    path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
    done = subprocess.run(
        ["molecule", "test"],
        cwd=CHECKOUT,
        env={**os.environ, "PATH": path, "NO_COLOR": "1"},
        input="",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout[-12000:]
    # Plays that match no host would pass too.
    changed = [int(count) for count in re.findall(r"\bcp1\b.*ok=\d+.*changed=(\d+)", done.stdout)]
    assert [count > 0 for count in changed] == [True, False, True], done.stdout[-12000:]
