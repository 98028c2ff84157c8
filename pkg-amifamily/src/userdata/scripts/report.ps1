# Once postBootstrapScript has ended, says so on the Node with the kubelet's credentials. Runs at every boot.
function Get-Field($name) { if ($config -match "(?m)^[ -]*${name}: *(.*)") { $Matches[1].Trim().Trim('"', "'") } }
function Send($method, $type, $path, $body) {
  "header = `"Authorization: Bearer $token`"`ndata = $body" | & (Get-Command curl -Type Application)[0] `
    -qsSf -m 20 -K - --ssl-no-revoke --cacert (Get-Field certificate-authority) -X $method `
    -H "Content-Type: application/$type" "$(Get-Field server)/$path"
}
while (Test-Path "$PSScriptRoot/running") {
  try { [IO.File]::Open("$PSScriptRoot/running", 'Open', 'Write', 'None').Close(); break } catch { Start-Sleep 3 }
}
foreach ($try in 1..120) {
  # A reboot that the script has asked for gets time to begin.
  Start-Sleep 15
  $config = Get-Content -Raw "$env:ProgramData/kubernetes/kubeconfig"
  $words = [regex]::Matches("$config", '(?m)^ +- +["'']?([^\s"'':]+)["'']?\s*$') | ForEach-Object { $_.Groups[1].Value }
  if ("$(& (Get-Field command) $words)" -notmatch 'k8s-aws-v1[^"]*') { continue }
  $token = $Matches[0]
  if ("$(Send POST json apis/authentication.k8s.io/v1/selfsubjectreviews '{}')" -notmatch 'system:node:([^"]*)') { continue }
  $null = Send PATCH merge-patch+json "api/v1/nodes/$($Matches[1])" '{"metadata":{"labels":{"mullion.sh/post-bootstrap":"done"}}}'
  if ($LASTEXITCODE -eq 0) { break }
}
