"""The alert rules and the metrics, before the real promtool."""

import subprocess
from pathlib import Path

import yaml

from ansible_collections.keelson.k8s.plugins.module_utils.status import formats
from lab import debian
from tests.unit.test_status import DAY, SOUND


def test_each_alert_fires_for_its_trouble_alone(tmp_path):
    """promtool's clock starts at 0, and is asked after an hour."""
    rules, promtool = Path(__file__).parents[2] / "docs/alerts.yml", debian.prometheus() / "promtool"
    sound = {
        "certificate_start_timestamp_seconds": 0,
        "certificate_end_timestamp_seconds": 7200,
        "backup_due_timestamp_seconds": 7200,
        "timer_failed": 0,
        "metrics_timestamp_seconds": 3600,
    }
    troubles = {
        None: {},
        "KeelsonCertificateNearItsEnd": {"certificate_start_timestamp_seconds": -DAY},
        "KeelsonBackupOverdue": {"backup_due_timestamp_seconds": 60},
        "KeelsonTimerFailed": {"timer_failed": 1},
        "KeelsonMetricsStale": {"metrics_timestamp_seconds": 60},
    }
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": f"keelson_{n}", "values": f"{v}+0x60"} for n, v in (sound | values).items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "1h",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
                }
            ],
        }
        for alert, values in troubles.items()
    ]
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": [str(rules)], "tests": tests}))
    subprocess.run([promtool, "check", "rules", rules], check=True)
    subprocess.run([promtool, "test", "rules", tmp_path / "test.yml"], check=True)
    subprocess.run([promtool, "check", "metrics"], input=formats.metrics(SOUND), text=True, check=True)
