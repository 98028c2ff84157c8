output "controller_role_arn" {
  description = "The controller's role."
  value       = aws_iam_role.controller.arn
}

output "linux_node_role" {
  description = "The role of a Linux NodeTemplate."
  value       = aws_iam_role.node["linux"].name
}

output "windows_node_role" {
  description = "The role of a Windows NodeTemplate."
  value       = aws_iam_role.node["windows"].name
}

output "linux_instance_profile" {
  description = "The instanceProfile of a Linux NodeTemplate, in place of its role."
  value       = aws_iam_instance_profile.node["linux"].name
}

output "windows_instance_profile" {
  description = "The instanceProfile of a Windows NodeTemplate, in place of its role."
  value       = aws_iam_instance_profile.node["windows"].name
}

output "interruption_queue" {
  description = "The chart's settings.interruptionQueue."
  value       = aws_sqs_queue.interruptions.name
}

output "chart_values" {
  description = "The values, as YAML, that connect the chart to these resources."
  value       = local.chart_values
}
