data "aws_partition" "current" {}

data "aws_region" "current" {}

data "aws_caller_identity" "current" {}

locals {
  name       = coalesce(var.name, "mullion-${var.cluster_name}")
  partition  = data.aws_partition.current.partition
  url_suffix = data.aws_partition.current.dns_suffix
  region     = data.aws_region.current.region
  account_id = data.aws_caller_identity.current.account_id

  # Built from names, so that the first plan already shows the controller's whole policy.
  role_arn_prefix        = "arn:${local.partition}:iam::${local.account_id}:role"
  linux_node_role_arn    = "${local.role_arn_prefix}/${aws_iam_role.node["linux"].name}"
  windows_node_role_arn  = "${local.role_arn_prefix}/${aws_iam_role.node["windows"].name}"
  interruption_queue_arn = "arn:${local.partition}:sqs:${local.region}:${local.account_id}:${aws_sqs_queue.interruptions.name}"
}
