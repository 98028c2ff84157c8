# The shop's Windows pool, with room kept free for four more storefront pods.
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
  headroom:
    - pods: 4
      requests: {cpu: 500m, memory: 1536Mi}
