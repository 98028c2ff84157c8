# A running cluster, in the shape that `kubectl get ... -o yaml` gives, cut down to the fields that count.
# Its three Windows nodes are mostly idle.
#
#   mullion plan docs/examples/running-cluster.yaml
#   mullion status docs/examples/running-cluster.yaml
apiVersion: v1
kind: List
items:
  - apiVersion: mullion.sh/v1alpha1
    kind: Provisioner
    metadata: {name: windows}
    spec:
      providerRef: {name: windows}
      taints: [{key: os, value: windows, effect: NoSchedule}]
      consolidation: {enabled: true}
      budgets: [{nodes: 2}]
  - apiVersion: mullion.sh/v1alpha1
    kind: NodeTemplate
    metadata: {name: windows}
    spec:
      amiFamily: Windows2022
      role: shop-windows-node
      subnetSelector: {karpenter.sh/discovery: shop}
      securityGroupSelector: {karpenter.sh/discovery: shop}

  - apiVersion: v1
    kind: Node
    metadata:
      name: node-a
      creationTimestamp: "2025-06-02T08:00:00Z"
      labels: &node-labels
        mullion.sh/provisioner: windows
        kubernetes.io/os: windows
        kubernetes.io/arch: amd64
        node.kubernetes.io/windows-build: 10.0.20348
        node.kubernetes.io/instance-type: m5.xlarge
        karpenter.sh/capacity-type: on-demand
        topology.kubernetes.io/zone: us-east-1a
    spec: &node-spec
      taints: [{key: os, value: windows, effect: NoSchedule}]
    status: &node-status
      capacity: {cpu: 4, memory: 15155Mi, pods: 110, vpc.amazonaws.com/PrivateIPv4Address: 14}
      allocatable: {cpu: 3500m, memory: 12607Mi, pods: 110, vpc.amazonaws.com/PrivateIPv4Address: 14}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Node
    metadata: {name: node-b, creationTimestamp: "2025-06-02T08:00:00Z", labels: *node-labels}
    spec: *node-spec
    status: *node-status
  - apiVersion: v1
    kind: Node
    metadata: {name: node-c, creationTimestamp: "2025-06-02T08:00:00Z", labels: *node-labels}
    spec: *node-spec
    status: *node-status

  - apiVersion: v1
    kind: Pod
    metadata:
      name: storefront-0
      ownerReferences: &owner [{apiVersion: apps/v1, kind: StatefulSet, name: storefront, uid: a, controller: true}]
    spec: &pod-spec
      nodeName: node-a
      nodeSelector: {kubernetes.io/os: windows}
      tolerations: [{key: os, operator: Exists}]
      containers:
        - name: iis
          resources:
            requests: {cpu: 500m, memory: 2Gi}
  - apiVersion: v1
    kind: Pod
    metadata: {name: storefront-1, ownerReferences: *owner}
    spec: {<<: *pod-spec, nodeName: node-b}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: month-end-report
      annotations: {karpenter.sh/do-not-disrupt: "true"}
    spec: {<<: *pod-spec, nodeName: node-c}
