# A made-up shop: two pools, three services and a nightly job. week.csv is a made-up week of its load.
apiVersion: mullion.sh/v1alpha1
kind: Provisioner
metadata: {name: linux}
spec:
  providerRef: {name: linux}
  requirements:
    - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6a, m6a, r6a]}
  consolidation: {enabled: true}
---
apiVersion: mullion.sh/v1alpha1
kind: NodeTemplate
metadata: {name: linux}
spec:
  amiFamily: AL2023
  role: shop-linux-node
  subnetSelector: {karpenter.sh/discovery: shop}
  securityGroupSelector: {karpenter.sh/discovery: shop}
---
apiVersion: mullion.sh/v1alpha1
kind: Provisioner
metadata: {name: windows}
spec:
  providerRef: {name: windows}
  requirements:
    - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6a, m6a, r6a]}
  taints:
    - {key: os, value: windows, effect: NoSchedule}
  consolidation: {enabled: true}
---
apiVersion: mullion.sh/v1alpha1
kind: NodeTemplate
metadata: {name: windows}
spec:
  amiFamily: Windows2022
  role: shop-windows-node
  subnetSelector: {karpenter.sh/discovery: shop}
  securityGroupSelector: {karpenter.sh/discovery: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: storefront, namespace: shop}
spec:
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      nodeSelector: {kubernetes.io/os: windows}
      tolerations:
        - {key: os, value: windows, effect: NoSchedule}
      containers:
        - name: storefront
          image: registry.example/storefront:1
          resources:
            requests: {cpu: 500m, memory: 1536Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: storefront, namespace: shop}
spec:
  maxUnavailable: 25%
  selector:
    matchLabels: {app: storefront}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders, namespace: shop}
spec:
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      nodeSelector: {kubernetes.io/os: windows}
      tolerations:
        - {key: os, value: windows, effect: NoSchedule}
      containers:
        - name: orders
          image: registry.example/orders:1
          resources:
            requests: {cpu: 1, memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: shop}
spec:
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      containers:
        - name: search
          image: registry.example/search:1
          resources:
            requests: {cpu: 1, memory: 3Gi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: invoices, namespace: shop}
spec:
  template:
    metadata:
      annotations: {karpenter.sh/do-not-disrupt: "true"}
    spec:
      restartPolicy: Never
      nodeSelector: {kubernetes.io/os: windows}
      tolerations:
        - {key: os, value: windows, effect: NoSchedule}
      containers:
        - name: invoices
          image: registry.example/invoices:1
          resources:
            requests: {cpu: 2, memory: 6Gi}
