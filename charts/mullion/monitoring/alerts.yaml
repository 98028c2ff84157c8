groups:
  - name: mullion
    rules:
      - alert: MullionHasNoLeader
        expr: absent(mullion_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Mullion replica is leading, so no node is launched or removed.
      - alert: MullionPodsUnplaced
        expr: max by (reason) (mullion_unplaced_pods) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} pods fit no Provisioner ({{ $labels.reason }}). Their events say why."
      - alert: MullionPodsPending
        expr: max(mullion_oldest_pending_pod_seconds) > 45 * 60
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A pod has been waiting for longer than a Windows node may take to join.
      - alert: MullionLaunchesFailing
        # The second half catches a series' first failure, which increase() cannot see.
        expr: >-
          sum by (provisioner, reason) (increase(mullion_launch_failures_total[1h])) > 0
          or sum by (provisioner, reason) (mullion_launch_failures_total unless mullion_launch_failures_total offset 1h)
        labels: {severity: warning}
        annotations:
          summary: "Nodes of {{ $labels.provisioner }} fail to launch or join ({{ $labels.reason }})."
      - alert: MullionLimitNearlyReached
        expr: max by (provisioner, resource) (mullion_limit_used_ratio) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.provisioner }} uses {{ $value | humanizePercentage }} of its {{ $labels.resource }} limit."
      - alert: MullionPaused
        expr: max by (provisioner, activity) (mullion_paused) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.activity }} of {{ $labels.provisioner }} is paused. The Provisioner's events say why."
      - alert: MullionNodesGoUnused
        expr: max(mullion_workloads_backing_off) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} workloads stay off the nodes bought for them. Their pods' events name the likely cause."
      - alert: MullionNodesBlocked
        expr: max by (provisioner, reason) (mullion_blocked_nodes{reason!="Underutilized"}) > 0
        for: 24h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} nodes of {{ $labels.provisioner }} cannot be replaced ({{ $labels.reason }})."
      - alert: MullionAwsCallsFailing
        # "Not found" is an ordinary answer to some look-ups.
        expr: >-
          sum by (action) (rate(mullion_aws_errors_total{code!~".*NotFound.*|NoSuchEntity.*"}[15m]))
          / sum by (action) (rate(mullion_aws_requests_total[15m])) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Most {{ $labels.action }} calls to AWS fail."
      - alert: MullionWebhookFailing
        expr: sum(increase(mullion_webhook_failures_total[30m])) > 0
        labels: {severity: info}
        annotations:
          summary: Interruption notices did not reach the webhook.
