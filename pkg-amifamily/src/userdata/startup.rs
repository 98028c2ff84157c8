//! Windows: the scripts that are left on the node as tasks, to run when it boots.

/// Only administrators can write here, which matters because the tasks run as SYSTEM.
const FOLDER: &str = "$env:ProgramFiles/Mullion";

/// Saves a script. The blank line ends a statement that its last line left open with a backtick.
fn save(name: &str, script: &str) -> String {
    format!("$null = New-Item -Force -Type File \"{FOLDER}/{name}.ps1\" -Value {{\n{script}\n\n}}.ToString()")
}

/// Saves a script, and has it run half a minute after each boot, when the network is up.
fn at_boot(name: &str, script: &str) -> String {
    let arguments = format!("-NoProfile -ExecutionPolicy Bypass -File `\"{FOLDER}/{name}.ps1`\"");
    format!(
        "{}\n$mullionTrigger = New-ScheduledTaskTrigger -AtStartup\n$mullionTrigger.Delay = 'PT30S'\n\
         $null = Register-ScheduledTask mullion-{name} -User SYSTEM -Trigger $mullionTrigger \
         -Action (New-ScheduledTaskAction powershell.exe \"{arguments}\")",
        save(name, script)
    )
}

/// Runs `script`, while a task waits to report its end. A lock on a file is released however the script ends.
pub(super) fn reported(script: &str) -> String {
    let report = at_boot("report", include_str!("scripts/report.ps1").trim());
    format!(
        "$mullionLock = $null\ntry {{\n{report}\n\
         $mullionLock = [IO.File]::Open(\"{FOLDER}/running\", 'Create', 'Write', 'None')\n\
         Start-ScheduledTask mullion-report\n}} catch {{ [Console]::Error.WriteLine($_) }}\n\n\
         {script}\n\nif ($mullionLock) {{ $mullionLock.Close() }}"
    )
}

/// Runs `before`, reboots unless it has failed or rebooted by itself, and runs `join` once after that.
pub(super) fn across_a_reboot(before: &str, join: &str) -> String {
    // Creating the marker fails at every boot but the first.
    let once = "$null = New-Item -Type File \"$PSScriptRoot/joined\" -ErrorAction Stop";
    let join = at_boot("join", &format!("{once}\n$null = Start-Transcript \"$PSScriptRoot/join.log\"\n{join}"));
    // EC2Launch v2 runs user data again if a reboot cuts it short. Installers exit with 3010 to ask for one.
    format!(
        "if (Test-Path \"{FOLDER}/join.ps1\") {{ exit }}\n{join}\n{}\n\
         try {{ & \"{FOLDER}/before.ps1\"; $failed = -not $? -and $LASTEXITCODE -ne 3010 }} catch {{ $failed = $true; $_ }}\n\
         if ($failed) {{ Set-Content \"{FOLDER}/join.ps1\" ''; exit 1 }}\nRestart-Computer -Force",
        save("before", before)
    )
}
