# The rights that the agent needs. A stock kOps master has them, unless the cluster uses IRSA.
# agentctl iam-policy prints the same for one host's own configuration.

variable "cluster" {
  type = string
}

variable "zone_id" {
  type = string
}

variable "partition" {
  type    = string
  default = "aws"
}

locals {
  zone = "arn:${var.partition}:route53:::hostedzone/${var.zone_id}"

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Effect   = "Allow"
        Action   = ["ec2:DescribeInstances", "ec2:DescribeVolumes", "route53:ListHostedZones"]
        Resource = "*"
      },
      {
        Effect   = "Allow"
        Action   = ["route53:GetHostedZone", "route53:ListResourceRecordSets"]
        Resource = local.zone
      },
      {
        Effect   = "Allow"
        Action   = ["route53:GetChange"]
        Resource = "arn:${var.partition}:route53:::change/*"
      },
      {
        Effect   = "Allow"
        Action   = ["route53:ChangeResourceRecordSets"]
        Resource = local.zone
        Condition = {
          "ForAllValues:StringLike" = {
            "route53:ChangeResourceRecordSetsNormalizedRecordNames" = [
              for name in ["api", "api.internal", "etcd-*.internal", "kops-controller.internal"] : "${name}.${var.cluster}"
            ]
          }
          "ForAllValues:StringEquals" = {
            "route53:ChangeResourceRecordSetsRecordTypes" = ["A", "AAAA"]
            "route53:ChangeResourceRecordSetsActions"     = ["CREATE", "DELETE"]
          }
        }
      },
    ]
  })
}

resource "aws_iam_role_policy" "master_dns_agent" {
  name   = "master-dns-agent"
  role   = "masters.${var.cluster}"
  policy = local.policy
}
