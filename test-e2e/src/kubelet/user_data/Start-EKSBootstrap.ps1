# Stands in for the script of the same name on EKS's Windows images, and records how it was called.
[CmdletBinding(PositionalBinding = $false)]
param(
    [Parameter(Mandatory = $true)][string]$EKSClusterName,
    [string]$APIServerEndpoint,
    [string]$Base64ClusterCA,
    [string]$KubeletExtraArgs,
    [string]$KubeProxyExtraArgs,
    [string]$DNSClusterIP,
    [string]$ServiceCIDR,
    [string[]]$ExcludedSnatCIDRs
)
$record = "$env:ProgramFiles/parameters.json"
if (Test-Path $record) { Remove-Item $record; throw 'The services already exist, and are now broken.' }
$PSBoundParameters | ConvertTo-Json | Set-Content $record
'Bootstrapped'
