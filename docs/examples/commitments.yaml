# Four Reserved Instances of m5.xlarge, and pods for six nodes of that size.
#
#   mullion plan docs/examples/commitments.yaml
apiVersion: mullion.sh/v1alpha1
kind: Commitment
metadata:
  name: reserved-m5
spec:
  instances: 4
  requirements:
    - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.xlarge]}
    - {key: kubernetes.io/os, operator: In, values: [linux]}
---
apiVersion: mullion.sh/v1alpha1
kind: Provisioner
metadata:
  name: linux
spec:
  providerRef: {name: linux}
  requirements:
    - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.xlarge, m5a.xlarge]}
---
apiVersion: mullion.sh/v1alpha1
kind: NodeTemplate
metadata:
  name: linux
spec:
  amiFamily: AL2023
  role: mullion-shop-linux-node
  subnetSelector: {karpenter.sh/discovery: shop}
  securityGroupSelector: {karpenter.sh/discovery: shop}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system}
spec:
  template:
    spec:
      hostNetwork: true
      containers:
        - {name: kube-proxy, image: kube-proxy, resources: {requests: {cpu: 100m}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: shop}
spec:
  replicas: 6
  template:
    spec:
      containers:
        - {name: search, image: search, resources: {requests: {cpu: 3, memory: 8Gi}}}
