# A role has one access entry, of one type, so each operating system needs its own.
locals {
  access_entry_types = { linux = "EC2_LINUX", windows = "EC2_WINDOWS" }

  shared_node_policies = ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonSSMManagedInstanceCore"]
  node_policies = concat(
    setproduct(["linux", "windows"], local.shared_node_policies),
    # On Windows the control plane hands out the pods' addresses.
    [["linux", "AmazonEKS_CNI_Policy"]],
  )
}

resource "aws_iam_role" "node" {
  for_each = local.access_entry_types

  name = "${local.name}-${each.key}-node"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Principal = { Service = "ec2.${local.url_suffix}" }, Action = "sts:AssumeRole" }]
  })
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags

  lifecycle {
    precondition {
      condition     = length(local.name) <= 51
      error_message = "The cluster's name is too long to be part of a role's name: set the variable name."
    }
  }
}

# For clusters without a route to IAM, where the controller cannot make its own.
resource "aws_iam_instance_profile" "node" {
  for_each = aws_iam_role.node

  name = each.value.name
  role = each.value.name
  tags = var.tags
}

resource "aws_iam_role_policy_attachment" "node" {
  for_each = { for pair in local.node_policies : join("/", pair) => pair }

  role       = aws_iam_role.node[each.value[0]].name
  policy_arn = "arn:${local.partition}:iam::aws:policy/${each.value[1]}"
}

# The managed policy for the VPC CNI covers IPv4 only.
resource "aws_iam_role_policy" "ipv6_pod_addresses" {
  name = "ipv6-pod-addresses"
  role = aws_iam_role.node["linux"].name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = "ec2:AssignIpv6Addresses"
      Resource = "arn:${local.partition}:ec2:${local.region}:${local.account_id}:network-interface/*"
    }]
  })
}

resource "aws_eks_access_entry" "node" {
  for_each = { for os, type in local.access_entry_types : os => type if var.create_access_entries }

  cluster_name  = var.cluster_name
  principal_arn = aws_iam_role.node[each.key].arn
  type          = each.value
  tags          = var.tags
}
