variable "cluster_name" {
  description = "The EKS cluster, in the provider's account and region."
  type        = string

  validation {
    condition     = can(regex("^[0-9A-Za-z][A-Za-z0-9_-]{0,99}$", var.cluster_name))
    error_message = "Give the cluster's name, not its ARN."
  }
}

variable "name" {
  description = "The prefix of the names of the roles, the queue and the rules. By default mullion-<cluster_name>."
  type        = string
  default     = ""

  validation {
    condition     = can(regex("^[A-Za-z0-9_-]{0,51}$", var.name))
    error_message = "Use at most 51 letters, digits, hyphens and underscores."
  }
}

variable "namespace" {
  description = "The namespace of the Helm release."
  type        = string
  default     = "kube-system"

  validation {
    condition     = can(regex("^[a-z0-9-]+$", var.namespace))
    error_message = "Use lower-case letters, digits and hyphens."
  }
}

variable "service_account" {
  description = "The controller's service account."
  type        = string
  default     = "mullion"

  validation {
    condition     = can(regex("^[a-z0-9.-]+$", var.service_account))
    error_message = "Use lower-case letters, digits, dots and hyphens."
  }
}

variable "oidc_provider" {
  description = "For IRSA, the cluster's OIDC issuer, with or without https://. Leave it null for Pod Identity."
  type        = string
  default     = null

  validation {
    condition     = var.oidc_provider == null || can(regex("^(https://)?[A-Za-z0-9./-]+$", var.oidc_provider))
    error_message = "Give the issuer, such as oidc.eks.us-east-1.amazonaws.com/id/ABC, not the provider's ARN."
  }
}

variable "create_pod_identity_association" {
  description = "Associate the controller's role with its service account. Set false for IRSA."
  type        = bool
  default     = true
}

variable "create_access_entries" {
  description = "Admit the node roles by access entries. Set false if the cluster uses only aws-auth."
  type        = bool
  default     = true
}

variable "other_node_role" {
  description = "The name of a node role of your own that templates may use, with its path if it has one. A * matches several."
  type        = string
  default     = ""
}

variable "image_parameter_path" {
  description = "The path under which this account's SSM parameters may name images."
  type        = string
  default     = "/mullion/"

  validation {
    condition     = can(regex("^/[A-Za-z0-9_./-]*$", var.image_parameter_path))
    error_message = "Give a path that begins with a slash."
  }
}

variable "permissions_boundary" {
  description = "The ARN of a permissions boundary for the three roles."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for what this module creates in AWS. To tag nodes, use the chart's settings.extraTags."
  type        = map(string)
  default     = {}
}

variable "install_chart" {
  description = "Install the chart. Set false if something else does, such as Argo CD, and give it the output chart_values."
  type        = bool
  default     = true
}

variable "values" {
  description = "The chart's values, as YAML documents of which the later win. image.repository is required."
  type        = list(string)
  default     = []
}

variable "wait" {
  description = "Wait until the controller's pods are ready."
  type        = bool
  default     = true
}
