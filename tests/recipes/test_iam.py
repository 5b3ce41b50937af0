"""Evaluates the part of the Terraform recipe that needs no provider, with the account's roles given by the test."""

import json
import re
import shutil
import subprocess
import unittest
from typing import Any

from support import PACKAGING, scratch

CLUSTER = "c.example.com"
# This pair is from kOps's own integration test, minimal-longclustername.
LONG = "this.is.truly.a.really.really.really.really.really.long.cluster-name.minimal.example.com"
LONG_MASTERS = "masters.this.is.truly.a.really.really.really.really.reall-g6fsnu"
DNS_ROLE = "arn:aws:iam::999999999999:role/dns"
NAMES = [f"{name}.internal.{CLUSTER}" for name in ["api", "etcd-*", "*.etcd", "kops-controller"]]


class Iam(unittest.TestCase):
    def evaluate(self, expression: str, roles: dict[str, str | None], file: str = "iam.tf", **variables: object) -> Any:
        """`roles` gives each role's KubernetesCluster tag."""
        recipe = shutil.copytree(PACKAGING / "terraform", scratch(self) / "terraform") / file
        recipe.write_text(re.split(r"\n(?:data|resource) ", recipe.read_text())[0] + "\n")
        work = recipe.parent
        tags = {name: {"KubernetesCluster": tag} if tag else {} for name, tag in roles.items()}
        (work / "account.tf.json").write_text(json.dumps({"locals": {"candidate_tags": tags}}))
        (work / "terraform.tfvars.json").write_text(json.dumps({"cluster": CLUSTER, "zone_id": "Z1", **variables}))
        subprocess.run(["terraform", "get"], cwd=work, check=True, capture_output=True)
        console = subprocess.run(
            ["terraform", "console", "-no-color"], cwd=work, input=f"jsonencode({expression})", capture_output=True, text=True
        )
        self.assertEqual(console.returncode, 0, console.stderr)
        return json.loads(json.loads(console.stdout.splitlines()[-1]))

    def statement(self, action: str, **variables: object) -> Any:
        statements = self.evaluate("jsondecode(local.policy).Statement", {}, **variables)
        (statement,) = (statement for statement in statements if action in statement["Action"])
        return statement

    def writable(self, **variables: object) -> Any:
        condition = self.statement("route53:ChangeResourceRecordSets", **variables)["Condition"]
        return condition["ForAllValues:StringLike"]["route53:ChangeResourceRecordSetsNormalizedRecordNames"]

    def assert_roles(self, cluster: str, account: dict[str, str | None], masters: str | None, apiservers: str | None) -> None:
        roles = self.evaluate("local.roles", account, cluster=cluster)
        self.assertEqual(roles, {"masters": masters, "apiservers": apiservers})

    def test_the_stock_names(self) -> None:
        self.assertCountEqual(self.writable(), [f"api.{CLUSTER}", *NAMES])

    def test_a_custom_api_name_and_extra_names(self) -> None:
        names = self.writable(api_name="K8s.example.com.", extra_names=["vault.example.com"])
        self.assertCountEqual(names, ["k8s.example.com", "vault.example.com", *NAMES])

    def test_it_may_read_route_tables(self) -> None:
        self.assertEqual(self.statement("ec2:DescribeRouteTables")["Resource"], "*")

    def test_the_api_servers_role_only_where_it_exists(self) -> None:
        masters, apiservers = f"masters.{CLUSTER}", f"apiservers.{CLUSTER}"
        others = {f"{apiservers}.au": None, "apiservers.c-example.com": None, f"nodes.{CLUSTER}": CLUSTER}
        self.assert_roles(CLUSTER, {masters: None, **others}, masters, None)
        self.assert_roles(CLUSTER, {masters: CLUSTER, apiservers: CLUSTER, **others}, masters, apiservers)

    def test_a_name_of_64_characters_is_whole_and_a_longer_one_is_not(self) -> None:
        for length in [64, 65]:
            cluster = ".example.com".rjust(length - len("masters."), "c")
            masters = f"masters.{cluster}" if length == 64 else f"masters.{cluster}"[:57] + "-0123av"
            apiservers = f"apiservers.{cluster}"[:57] + "-0123av"
            self.assert_roles(cluster, {masters: cluster, apiservers: cluster}, masters, apiservers)

    def test_a_shortened_name_is_never_another_clusters(self) -> None:
        others = {LONG_MASTERS[:58] + "000000": f"{LONG}.au", LONG_MASTERS[:58] + "111111": None}
        self.assert_roles(LONG, {LONG_MASTERS: LONG, **others}, LONG_MASTERS, None)
        self.assert_roles(LONG, others, None, None)

    def test_a_zone_in_another_account_leaves_the_masters_only_its_role(self) -> None:
        statements = self.evaluate("jsondecode(local.policy).Statement", {}, zone_id=None, zone_role_arns=[DNS_ROLE])
        self.assertEqual([statement["Action"][0] for statement in statements], ["ec2:DescribeInstances", "sts:AssumeRole"])
        self.assertEqual(statements[1]["Resource"], DNS_ROLE)

    def test_that_role_has_the_zones_and_trusts_only_the_masters(self) -> None:
        masters = f"arn:aws:iam::111122223333:role/masters.{CLUSTER}"
        variables = {"more_zone_ids": ["Z2"], "master_role_arns": [masters], "external_id": "blue"}
        policy, trust = self.evaluate("[jsondecode(local.policy), jsondecode(local.trust)]", {}, "zone-role/main.tf", **variables)
        self.assertEqual(policy["Statement"][-1], self.statement("route53:ChangeResourceRecordSets", more_zone_ids=["Z2"]))
        self.assertEqual(policy["Statement"][-1]["Resource"], [f"arn:aws:route53:::hostedzone/{zone}" for zone in ["Z1", "Z2"]])
        (statement,) = trust["Statement"]
        self.assertEqual(statement["Principal"], {"AWS": ["arn:aws:iam::111122223333:root"]})
        self.assertEqual(statement["Condition"], {"ArnLike": {"aws:PrincipalArn": [masters]}, "StringEquals": {"sts:ExternalId": "blue"}})

    def test_api_names_replace_those_of_kops(self) -> None:
        variables = {"api_names": ["K8s.example.com"], "master_role_arns": [], "external_id": "blue"}
        policy = self.evaluate("jsondecode(local.policy)", {}, "zone-role/main.tf", **variables)
        condition = policy["Statement"][-1]["Condition"]["ForAllValues:StringLike"]
        self.assertEqual(condition["route53:ChangeResourceRecordSetsNormalizedRecordNames"], ["k8s.example.com"])
