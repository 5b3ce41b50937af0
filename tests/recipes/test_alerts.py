"""promtool runs the cases of alerts.yml, and does not notice a rule that has none."""

import unittest
from pathlib import Path

import yaml
from support import PACKAGING


class Alerts(unittest.TestCase):
    def test_every_rule_has_a_firing_and_a_quiet_case(self) -> None:
        groups = yaml.safe_load((PACKAGING / "prometheus/alerts.yml").read_text())["groups"]
        rules = {rule["alert"] for group in groups for rule in group["rules"]}
        tests = yaml.safe_load(Path(__file__).with_name("alerts.yml").read_text())["tests"]
        cases = [case for test in tests for case in test.get("alert_rule_test", [])]
        self.assertEqual({case["alertname"] for case in cases if case.get("exp_alerts")}, rules, "firing")
        self.assertEqual({case["alertname"] for case in cases if not case.get("exp_alerts")}, rules, "quiet")
