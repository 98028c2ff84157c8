//! `mullion explain`.

use std::process::ExitCode;

use mullion_api::Machine;
use mullion_api::offline::Manifests;
use mullion_api::provisioner::RemovedNode;
use mullion_model::Snapshot;

use crate::args::{self, Subject};
use crate::failure::{Failure, Outcome};
use crate::load::{Loaded, read, settle};
use crate::output;
use crate::report::{Explainer, Repricing, removed_node, some};

pub fn explain(args::Explain { subject, sources, world }: &args::Explain) -> Outcome {
    let manifests = read(&sources.paths, sources.connection()?, world)?;
    let (machine, removal) = match subject {
        Subject::Node(name) => (machine(&manifests, name), removal(&manifests, name)),
        Subject::Pod(_) => (None, None),
    };
    let Loaded { mut snapshot, market, .. } = settle(manifests, world)?;
    Repricing::apply(&mut snapshot, &market);
    let explainer = || Explainer::new(&snapshot, &market);
    let text = match subject {
        Subject::Pod(id) => {
            let pod = snapshot.pods.iter().find(|pod| pod.id() == *id).ok_or_else(|| no_pod(&snapshot, id))?;
            explainer().pod(pod)
        }
        Subject::Node(asked) => {
            let name =
                machine.as_ref().map_or(asked.as_str(), |it| it.status.node_name.as_deref().unwrap_or(it.name()));
            match (snapshot.nodes.iter().find(|node| &*node.name == name), removal) {
                // A node's name comes round again with its address.
                (Some(node), removal) => {
                    let own = removal.filter(|(_, it)| {
                        machine.as_ref().is_some_and(|machine| machine.instance_id() == Some(&it.instance))
                    });
                    explainer().node(node, machine.as_ref(), own.as_ref().map(|(_, removal)| removal))
                }
                (None, Some((pool, removal))) => {
                    removed_node(&pool, &removal, snapshot.stopped.iter().any(|it| *it.name == *removal.machine))
                }
                (None, None) => {
                    let message =
                        format!("there is no node {asked} in the input, and no Provisioner lists it as removed");
                    return Err(Failure::invalid(message));
                }
            }
        }
    };
    output::styled(&text)?;
    Ok(ExitCode::SUCCESS)
}

fn machine(manifests: &Manifests, name: &str) -> Option<Machine> {
    let is_meant =
        |it: &&Machine| [Some(it.name()), it.status.node_name.as_deref(), it.instance_id()].contains(&Some(name));
    manifests.machines().values().find(is_meant).cloned()
}

/// The latest removal of a node by this name, with its Provisioner.
fn removal(manifests: &Manifests, name: &str) -> Option<(String, RemovedNode)> {
    let pools = manifests.definitions.provisioners().filter_map(|provisioner| provisioner.metadata.name.as_deref());
    let of_pool = |pool: &str| {
        let mut removed = manifests.status(pool)?.removed_nodes.into_iter();
        let found = removed.rfind(|it| it.machine == name || it.instance == name || it.node.as_deref() == Some(name));
        Some((pool.to_owned(), found?))
    };
    pools.filter_map(of_pool).max_by(|a, b| a.1.cmp(&b.1))
}

fn no_pod(snapshot: &Snapshot, id: &str) -> Failure {
    let similar = Vec::from_iter(snapshot.pods.iter().map(|pod| pod.id()).filter(|other| other.starts_with(id)));
    Failure::invalid(match similar.is_empty() {
        true => format!("there is no pod {id} in the input that runs or needs a node"),
        false => format!("there is no pod {id} in the input; it has {}", some(similar, 3)),
    })
}
