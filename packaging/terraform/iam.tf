# The rights that the agent needs, for the masters and for the API servers if the cluster has any.
# kOps gives masters their Route 53 rights, unless the cluster uses IRSA on kOps 1.37 or later.
# It never gives them to nodes that run only an API server.
# agentctl iam-policy prints the same for one host's own configuration.
#
# The roles are looked up, so apply this after kOps has made them.

variable "cluster" {
  type = string
}

variable "zone_id" {
  type = string
}

variable "api_name" {
  description = "The cluster's spec.api.publicName, if it is not api.<cluster>."
  type        = string
  default     = null
}

variable "extra_names" {
  description = "The names of [[records.extra]], and a masterInternalName of your own. A * matches any text."
  type        = list(string)
  default     = []
}

variable "partition" {
  type    = string
  default = "aws"
}

locals {
  zone = "arn:${var.partition}:route53:::hostedzone/${var.zone_id}"

  # IAM compares names in lower case, with no final dot.
  names = [
    for name in concat(
      [coalesce(var.api_name, "api.${var.cluster}")],
      formatlist("%s.internal.%s", ["api", "etcd-*", "*.etcd", "kops-controller"], var.cluster),
      var.extra_names,
    ) : lower(trimsuffix(name, "."))
  ]

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Effect   = "Allow"
        Action   = ["ec2:DescribeInstances", "ec2:DescribeRouteTables", "ec2:DescribeVolumes", "route53:ListHostedZones"]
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
            "route53:ChangeResourceRecordSetsNormalizedRecordNames" = local.names
          }
          "ForAllValues:StringEquals" = {
            "route53:ChangeResourceRecordSetsRecordTypes" = ["A", "AAAA"]
            "route53:ChangeResourceRecordSetsActions"     = ["CREATE", "DELETE"]
          }
        }
      },
    ]
  })

  full_role_names = { for kind in ["masters", "apiservers"] : kind => "${kind}.${var.cluster}" }

  # kOps cuts a name of over 64 characters to 57, and adds a hyphen and a hash.
  role_patterns = {
    for kind, name in local.full_role_names : kind => format(
      length(name) > 64 ? "^%s-[0-9a-v]{6}$" : "^%s$",
      replace(length(name) > 64 ? substr(name, 0, 57) : name, ".", "\\."),
    )
  }

  # Two clusters can share those 57 characters, so a shortened name counts only with this cluster's tag.
  roles = {
    for kind, pattern in local.role_patterns : kind => one([
      for name, tags in local.candidate_tags : name
      if can(regex(pattern, name)) && try(tags.KubernetesCluster == var.cluster, name == local.full_role_names[kind])
    ])
  }
}

data "aws_iam_roles" "candidates" {
  name_regex = join("|", values(local.role_patterns))
}

data "aws_iam_role" "candidate" {
  for_each = data.aws_iam_roles.candidates.names
  name     = each.key
}

locals {
  candidate_tags = { for name, role in data.aws_iam_role.candidate : name => role.tags }
}

resource "aws_iam_role_policy" "master_dns_agent" {
  name   = "master-dns-agent"
  role   = local.roles.masters
  policy = local.policy

  lifecycle {
    precondition {
      condition     = local.roles.masters != null
      error_message = "This account has no masters' role for ${var.cluster}. Run kops update cluster first."
    }
  }
}

resource "aws_iam_role_policy" "master_dns_agent_apiservers" {
  count  = local.roles.apiservers == null ? 0 : 1
  name   = "master-dns-agent"
  role   = local.roles.apiservers
  policy = local.policy
}
