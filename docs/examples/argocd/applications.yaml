# Mullion under Argo CD: first the controller with its CRDs, then the pools. See docs/installing.md.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: mullion
  namespace: argocd
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: kube-system}
  source:
    repoURL: https://git.example.com/platform/mullion.git
    targetRevision: main
    path: charts/mullion
    helm:
      releaseName: mullion
      valuesObject:
        image:
          repository: 111122223333.dkr.ecr.us-east-1.amazonaws.com/mullion
        settings:
          clusterName: prod
          interruptionQueue: mullion-prod-interruptions
        installKarpenterCrds: false
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: mullion-pools
  namespace: argocd
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  # No finalizer here: deleting this Application must not delete the Provisioners, and with them every node.
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc"}
  source:
    repoURL: https://git.example.com/platform/clusters.git
    targetRevision: main
    path: prod/pools
  syncPolicy:
    automated: {prune: false, selfHeal: true}
    syncOptions: [ServerSideApply=true]
    # The first sync fails until the other Application has installed the CRDs.
    retry:
      limit: 10
      backoff: {duration: 10s, factor: 2, maxDuration: 3m}
