//! A pod spec that has been checked and reduced, but not yet admitted.

use k8s_openapi::api::core::v1 as core;
use mullion_amifamily::WindowsRelease;
use mullion_model::{HostPort, Labels, Os, PodSpec, Requirements};

use super::demand::{Demand, is_sidecar};
use super::selector::{equalities, tolerations};
use super::topology::Subject;
use super::{choice, each};
use crate::Fault;

/// Pods with this label are left alone by EKS's address webhook.
const FARGATE_PROFILE: &str = "eks.amazonaws.com/fargate-profile";

/// What admission needs of a pod. It is small, so that files can be read to their end before any pod is admitted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Draft {
    /// Complete but for its requests.
    pub(super) spec: PodSpec,
    /// Its `image_builds`, should it turn out to select Windows. A RuntimeClass may yet see to that.
    builds_on_windows: Option<Builds>,
    pub(super) demand: Demand,
    pub(super) runtime_class: Option<String>,
    /// `None` if the priority is already set; empty for the default class.
    pub(super) priority_class: Option<String>,
    pub(super) on_fargate: bool,
}

impl Draft {
    /// Faults have paths that start inside the pod's `spec`.
    pub fn read(
        namespace: &str,
        labels: &Labels,
        spec: &core::PodSpec,
        status: Option<&core::PodStatus>,
    ) -> Result<Self, Fault> {
        if spec.containers.is_empty() {
            return Err(Fault::new("containers", "at least one container is required"));
        }
        let subject = Subject { namespace, labels };
        let spreads = spec.topology_spread_constraints.as_ref();
        let mut lowered = PodSpec {
            priority: spec.priority.unwrap_or(0),
            node_selector: Requirements::for_nodes(equalities(spec.node_selector.as_ref())),
            tolerations: tolerations(spec.tolerations.as_ref())?,
            os: spec.os.as_ref().and_then(|os| Os::from_name(&os.name)),
            host_network: spec.host_network == Some(true),
            host_process: is_host_process(spec),
            image_builds: image_builds(spec, WindowsRelease::builds_for_image),
            host_ports: host_ports(spec)?,
            spreads: each("topologySpreadConstraints", spreads, |spread| subject.spread(spread))?,
            unsupported: unsupported(spec),
            ..PodSpec::default()
        };
        if let Some(affinity) = &spec.affinity {
            subject.add_affinity(affinity, &mut lowered).map_err(|fault| fault.within("affinity"))?;
        }
        Ok(Self {
            spec: lowered,
            builds_on_windows: image_builds(spec, WindowsRelease::builds_for_windows_image),
            demand: Demand::read(spec, status)?,
            runtime_class: spec.runtime_class_name.clone().filter(|name| !name.is_empty()),
            priority_class: spec.priority.is_none().then(|| spec.priority_class_name.clone().unwrap_or_default()),
            on_fargate: labels.contains_key(FARGATE_PROFILE),
        })
    }

    /// Stands for a spec that cannot be read: it keeps its room where it runs, and gets no new node.
    pub(super) fn unreadable(spec: &core::PodSpec, fault: &Fault) -> Self {
        let unsupported = Some(format!("its spec cannot be read: {fault}"));
        let demand = Demand::read(spec, None).unwrap_or_default();
        Self { spec: PodSpec { unsupported, ..PodSpec::default() }, demand, ..Self::default() }
    }

    /// The spec as it stands, with its requests added up.
    pub(super) fn finish(self) -> PodSpec {
        let image_builds =
            self.builds_on_windows.filter(|_| !self.spec.allows_os(Os::Linux)).or(self.spec.image_builds);
        PodSpec { requests: self.demand.total(), image_builds, ..self.spec }
    }
}

type Builds = &'static [&'static str];

/// The Windows builds of the container whose image runs on the fewest.
fn image_builds(spec: &core::PodSpec, of_image: fn(&str) -> Option<Builds>) -> Option<Builds> {
    let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
    containers.filter_map(|it| of_image(it.image.as_deref()?)).min_by_key(|builds| builds.len())
}

fn unsupported(spec: &core::PodSpec) -> Option<String> {
    if let Some(gate) = spec.scheduling_gates.iter().flatten().next() {
        return Some(format!("it waits for the scheduling gate {}", gate.name));
    }
    let claim = spec.resource_claims.iter().flatten().next()?;
    Some(format!("it has the resource claim {}, and dynamic resource allocation is not modelled", claim.name))
}

fn is_host_process(spec: &core::PodSpec) -> bool {
    let of_pod = spec.security_context.as_ref().and_then(|context| context.windows_options.as_ref()?.host_process);
    spec.containers.iter().all(|container| {
        let own =
            container.security_context.as_ref().and_then(|context| context.windows_options.as_ref()?.host_process);
        own.or(of_pod) == Some(true)
    })
}

fn host_ports(spec: &core::PodSpec) -> Result<Vec<HostPort>, Fault> {
    let of_container = |container: &core::Container| {
        each("ports", container.ports.as_ref(), |port| host_port(port, spec.host_network == Some(true)))
    };
    let main = each("containers", Some(&spec.containers), of_container)?;
    let sidecars = each("initContainers", spec.init_containers.as_ref(), |container| {
        if is_sidecar(container) { of_container(container) } else { Ok(Vec::new()) }
    })?;
    Ok(main.into_iter().chain(sidecars).flatten().flatten().collect())
}

/// On the host's network every container port is a host port.
fn host_port(port: &core::ContainerPort, host_network: bool) -> Result<Option<HostPort>, Fault> {
    let (field, number) = match port.host_port {
        None | Some(0) if host_network && port.container_port != 0 => ("containerPort", port.container_port),
        None | Some(0) => return Ok(None),
        Some(number) => ("hostPort", number),
    };
    let protocols = [("", "TCP"), ("TCP", "TCP"), ("UDP", "UDP"), ("SCTP", "SCTP")];
    Ok(Some(HostPort {
        port: u16::try_from(number).map_err(|_| Fault::new(field, "must be from 1 to 65535"))?,
        protocol: choice("protocol", port.protocol.as_deref().unwrap_or_default(), &protocols)?.to_owned(),
        ip: port.host_ip.clone().filter(|ip| !matches!(ip.as_str(), "" | "0.0.0.0" | "::")),
    }))
}
