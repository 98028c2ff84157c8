locals {
  has_no_other_node_role = var.other_node_role == ""
  uses_irsa              = !var.create_pod_identity_association
  issuer                 = trimprefix(coalesce(var.oidc_provider, "none"), "https://")

  trust_by_pod_identity = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "pods.eks.amazonaws.com" }
      Action    = ["sts:AssumeRole", "sts:TagSession"]
      Condition = {
        StringEquals = {
          "aws:RequestTag/eks-cluster-name"           = var.cluster_name
          "aws:RequestTag/kubernetes-namespace"       = var.namespace
          "aws:RequestTag/kubernetes-service-account" = var.service_account
        }
      }
    }]
  })

  trust_by_irsa = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Federated = "arn:${local.partition}:iam::${local.account_id}:oidc-provider/${local.issuer}" }
      Action    = "sts:AssumeRoleWithWebIdentity"
      Condition = {
        StringEquals = {
          "${local.issuer}:aud" = "sts.amazonaws.com"
          "${local.issuer}:sub" = "system:serviceaccount:${var.namespace}:${var.service_account}"
        }
      }
    }]
  })
}

resource "aws_iam_policy" "controller" {
  name        = "${local.name}-controller"
  description = "What Mullion's controller may do."
  policy      = jsonencode(local.controller_policy)
  tags        = var.tags
}

resource "aws_iam_role" "controller" {
  name                 = "${local.name}-controller"
  assume_role_policy   = local.uses_irsa ? local.trust_by_irsa : local.trust_by_pod_identity
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags

  lifecycle {
    # The issuer of a cluster that is yet to be made is unknown while planning, so it cannot decide a count.
    precondition {
      condition     = local.uses_irsa == (var.oidc_provider != null)
      error_message = "For IRSA, give oidc_provider and set create_pod_identity_association = false. For Pod Identity, do neither."
    }
  }
}

resource "aws_iam_role_policy_attachment" "controller" {
  role       = aws_iam_role.controller.name
  policy_arn = aws_iam_policy.controller.arn
}

resource "aws_eks_pod_identity_association" "controller" {
  count = var.create_pod_identity_association ? 1 : 0

  cluster_name    = var.cluster_name
  namespace       = var.namespace
  service_account = var.service_account
  role_arn        = aws_iam_role.controller.arn
  tags            = var.tags
}
