"""Runs the drop-in's command in a tree of its own. ci/system runs it under systemd."""

import shlex
import subprocess
import unittest

from support import PACKAGING, scratch, substitute, write_program

DROP_IN = (PACKAGING / "drop-ins/wait-for-etcd-name.conf").read_text()
WAIT = "wait --etcd --timeout 5m"


class DropIn(unittest.TestCase):
    def agentctl_arguments(self, directory: str, manifests: dict[str, str | None]) -> str:
        """A manifest of None is a link to a volume that is not mounted."""
        root = scratch(self)
        write_program(root / directory / "agentctl", 'printf %s "$*"')
        (root / "manifests").mkdir()
        for name, text in manifests.items():
            if text is None:
                (root / "manifests" / name).symlink_to(root / "unmounted")
            else:
                (root / "manifests" / name).write_text(text)
        (command,) = (line for line in DROP_IN.splitlines() if line.startswith("ExecStartPre=-"))
        places = {"/etc/kubernetes": str(root), "/usr/bin": f"{root}/usr/bin", "/opt/bin": f"{root}/opt/bin"}
        words = shlex.split(substitute(command, {"ExecStartPre=-": "", **places}))
        return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout

    def test_it_waits_wherever_agentctl_is(self) -> None:
        for directory in ["usr/bin", "opt/bin"]:
            self.assertEqual(self.agentctl_arguments(directory, {}), WAIT)

    def test_it_waits_for_a_plain_etcd_pod(self) -> None:
        manifests = {"etcd.manifest": "name: etcd-server", "etcd-events.manifest": None, "other": "etcd-manager"}
        self.assertEqual(self.agentctl_arguments("usr/bin", manifests), WAIT)

    def test_it_holds_nothing_under_etcd_manager(self) -> None:
        manifests = {"etcd-events.manifest": None, "etcd-main-a.manifest": "name: etcd-manager-main"}
        self.assertEqual(self.agentctl_arguments("usr/bin", manifests), "")
        self.assertNotRegex(DROP_IN, r"(?m)^(After|Requires)=")
