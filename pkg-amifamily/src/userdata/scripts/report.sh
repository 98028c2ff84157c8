#!/bin/bash
# Once postBootstrapScript has ended, says so on the Node with the kubelet's credentials. Runs at every boot.
config=/var/lib/kubelet/kubeconfig PATH=$PATH:/snap/bin
pick() { sed -n "$1" "$config" | tr -d "\"'"; }
field() { pick "s/^[ -]*$1: *//p"; }
call() {
  curl -qsSf -m 20 -K - --cacert "$(field certificate-authority)" -X "$1" -H "Content-Type: application/$2" -d "$4" \
    "$(field server)/$3" <<<"header = \"Authorization: Bearer $token\""
}
report() {
  systemctl list-jobs | grep -qE 'cloud-final|mullion-post-bootstrap|reboot' && return 1
  mapfile -t words < <(pick '/args:/,/^ *[a-zA-Z]*:/s/^ *- //p')
  token=$("$(field command)" "${words[@]}" | grep -o 'k8s-aws-v1[^"]*') &&
    user=$(call POST json apis/authentication.k8s.io/v1/selfsubjectreviews '{}' | grep -o 'system:node:[^"]*') &&
    call PATCH merge-patch+json "api/v1/nodes/${user##*:}" '{"metadata":{"labels":{"mullion.sh/post-bootstrap":"done"}}}'
}
for _ in {1..600}; do report && break; sleep 3; done >/dev/null 2>/var/log/mullion-report.log </dev/null &
