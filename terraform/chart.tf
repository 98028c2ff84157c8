locals {
  chart_values = yamlencode({
    settings = {
      clusterName       = var.cluster_name
      interruptionQueue = aws_sqs_queue.interruptions.name
    }
    serviceAccount = {
      name        = var.service_account
      annotations = local.uses_irsa ? { "eks.amazonaws.com/role-arn" = aws_iam_role.controller.arn } : {}
    }
  })
}

resource "helm_release" "mullion" {
  count = var.install_chart ? 1 : 0

  name             = "mullion"
  chart            = "${path.module}/../charts/mullion"
  namespace        = var.namespace
  create_namespace = true
  values           = concat([local.chart_values], var.values)
  wait             = var.wait

  # The provider notices a new version of a chart, but not new files under the same version.
  description = sha1(join("", [
    for file in fileset("${path.module}/../charts/mullion", "**") : filesha1("${path.module}/../charts/mullion/${file}")
  ]))

  # Pod Identity gives no credentials to a pod that was created before its association.
  depends_on = [aws_eks_pod_identity_association.controller, aws_iam_role_policy_attachment.controller]
}
