//! Finds the workloads that a load names among the manifests.

use std::collections::BTreeMap;

use super::{Change, Load};
use crate::manifest::{Diagnostics, misspelling_of, quoted};
use crate::offline::WorkloadObject;

impl Load {
    /// For each of [`Load::workloads`], its place in `known`. `None` means that errors were reported.
    pub fn find_workloads(&self, known: &[WorkloadObject], diagnostics: &mut Diagnostics) -> Option<Vec<usize>> {
        let mut by_name = BTreeMap::<String, Vec<usize>>::new();
        for (index, workload) in known.iter().enumerate().filter(|(_, workload)| workload.kind != "Pod") {
            by_name.entry(workload.key()).or_default().push(index);
            by_name.entry(format!("{}/{}", workload.kind, workload.key())).or_default().push(index);
        }
        let found: Vec<_> = self.workloads.iter().map(|name| find(name, &by_name, known)).collect();
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|row| row.line);
        let mut is_refused = vec![false; found.len()];
        for row in rows {
            // One error for each workload, at its first row that is at fault.
            let fault = match &found[row.workload] {
                _ if is_refused[row.workload] => continue,
                Ok(index) => misuse(&known[*index], &row.change),
                Err(message) => Some(("workload", message.clone())),
            };
            if let Some((field, message)) = fault {
                is_refused[row.workload] = true;
                diagnostics.push(self.error(row, field, message));
            }
        }
        found.into_iter().zip(is_refused).map(|(found, is_refused)| found.ok().filter(|_| !is_refused)).collect()
    }
}

fn find(name: &str, by_name: &BTreeMap<String, Vec<usize>>, known: &[WorkloadObject]) -> Result<usize, String> {
    match by_name.get(name).map_or(&[][..], Vec::as_slice) {
        [only] => Ok(*only),
        [one, other, ..] => {
            let (one, other) = (&known[*one].kind, &known[*other].kind);
            Err(format!("{name} names both {one}/{name} and {other}/{name}; write one of those"))
        }
        [] => {
            let names = || by_name.keys().map(String::as_str);
            let in_full = names().find(|known| known.split_once('/').is_some_and(|(_, short)| short == name));
            let meant = in_full.or_else(|| misspelling_of(name, names()));
            let hint = meant.map_or("give its manifest too".into(), |meant| format!("did you mean `{meant}`?"));
            Err(format!("the input has no workload {}; {hint}", quoted(name)))
        }
    }
}

/// The column at fault and why, if this cannot happen to such a workload.
fn misuse(workload: &WorkloadObject, change: &Change) -> Option<(&'static str, String)> {
    let kind = workload.kind.as_str();
    let rolls = matches!(kind, "Deployment" | "StatefulSet" | "Rollout");
    let (field, remedy) = match change {
        Change::Scale(_) if matches!(kind, "Job" | "CronJob") => ("replicas", "give each of its jobs a duration"),
        Change::Job(_) if rolls || kind.starts_with("Replica") => {
            ("duration", "its pods do not finish, so give replicas")
        }
        Change::Restart(_) if !rolls => ("restart", "only a Deployment, StatefulSet or Rollout can be restarted"),
        _ => return None,
    };
    Some((field, format!("{} is a {kind}: {remedy}", workload.key())))
}
