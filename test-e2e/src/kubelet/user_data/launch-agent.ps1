# Runs user data as EC2Launch would, out of reach of this machine's programs and its power switch.
param([switch]$Rebooted)
$env:PATH = ''
function Restart-Computer { Set-Content "$PSScriptRoot/rebooted" ''; [Environment]::Exit(0) }
function Stop-Computer { [Environment]::Exit(0) }
function New-ScheduledTaskTrigger([switch]$AtStartup) { @{ AtStartup = $AtStartup } }
function New-ScheduledTaskAction($Execute, $Argument) { $Argument.Split('"')[1] }
function Register-ScheduledTask($TaskName, $User, $Trigger, $Action) {
    if ($Trigger.AtStartup -and $User -eq 'SYSTEM') { Add-Content "$PSScriptRoot/startup" $Action }
}
function Start-ScheduledTask {}
$tasks = if ($Rebooted) { Get-Content "$PSScriptRoot/startup" }
# EC2Launch v2 runs it again if a reboot has cut it short.
& "$PSScriptRoot/user-data.ps1"
# Every boot runs the tasks, so here are two.
foreach ($task in @($tasks) * 2 | Where-Object { $_ }) { try { & $task } catch { $_ } }
