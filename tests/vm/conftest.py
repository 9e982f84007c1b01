"""A run takes half an hour, and the guest goes with it, so a failure is told at once and with the guest's state."""

import subprocess
from contextlib import suppress

import pytest

from lab import ssh

STATE = """
uptime; free --mebi; systemctl --failed --no-legend
journalctl --dmesg --grep='DENIED|Out of memory' --lines=10 --output=cat
for unit in keelson-host containerd kubelet; do journalctl --unit=$unit --lines=15 --output=cat; done | cut -c-400
tail --lines=15 /var/log/pods/kube-system_*/*/*.log | cut -c-400
"""


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed:
        terminal = item.config.get_terminal_writer()
        terminal.line(f"\n{report.longreprtext}")
        with suppress(subprocess.TimeoutExpired):
            seen = subprocess.run(ssh.command("cp1", STATE), input="", capture_output=True, text=True, timeout=60)
            terminal.line(seen.stdout + seen.stderr)
        terminal.flush()
    return report
