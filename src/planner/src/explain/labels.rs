//! Obstacles in a pod's rules on node labels.

use std::collections::BTreeSet;

use mullion_model::{Os, Requirement, Requirements, TypeLabel, UnplacedReason as Reason, names};

use super::{Funnel, Obstacle, words::list};

impl Funnel<'_, '_, '_> {
    pub(super) fn operating_system(&mut self) -> Result<(), Obstacle> {
        let (spec, pool) = (self.class.spec, self.pool);
        let os = spec.planned_os();
        if !spec.allows_os(os) {
            // Its rules contradict each other, which `node_rules` says better.
            return Ok(());
        }
        let why = match os {
            Os::Windows => "launches Linux nodes, and the pod needs Windows",
            Os::Linux if spec.allows_os(Os::Windows) => {
                "launches Windows nodes, and a pod that does not select Windows is planned on Linux"
            }
            Os::Linux => "launches Windows nodes, and the pod needs Linux",
        };
        if self.offers().next().is_some() {
            return self.narrow(Reason::OsMismatch, &self.index.targets.running(os), |_| why.into());
        }
        let is_allowed = pool.requirements.allows(names::OS, Some(os.as_str()))
            && pool.labels.get(names::OS).is_none_or(|name| name == os.as_str());
        if is_allowed { Ok(()) } else { Err((Reason::OsMismatch, why.into())) }
    }

    /// Why a pool that is ready has no offer at all.
    pub(super) fn nothing_offered(&self) -> Obstacle {
        let why = match self.exclusions(|_| true) {
            Some(exclusions) => format!("has no usable instance type: {exclusions}"),
            None if self.pool.subnets.is_empty() => "has no subnet".into(),
            None => {
                format!("no instance type on sale in its zones meets its requirements ({})", self.pool.requirements)
            }
        };
        (Reason::NoInstanceType, why)
    }

    /// Why each of some types cannot be used, with types of one fate named together.
    fn exclusions(&self, is_meant: impl Fn(&mullion_model::InstanceType) -> bool) -> Option<String> {
        let excluded = self.pool.excluded.iter().filter(|it| is_meant(&it.instance_type));
        let excluded: BTreeSet<_> = excluded.map(|it| (&*it.why, it.instance_type.name.as_str())).collect();
        let excluded: Vec<_> = excluded.into_iter().collect();
        let sentences = excluded.chunk_by(|a, b| a.0 == b.0).map(|same| match same {
            [(why, name)] => format!("{name} {why}"),
            _ => format!("each of {} {}", list(same.iter().map(|(_, name)| *name)), same[0].0),
        });
        Some(sentences.collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty())
    }

    pub(super) fn node_rules(&mut self) -> Result<(), Obstacle> {
        let spec = self.class.spec;
        spec.node_selector
            .iter()
            .try_for_each(|requirement| self.meet(requirement, Reason::RequirementsNotMet, "needs"))?;
        self.meet_any(&spec.node_terms, Reason::RequirementsNotMet, "needs")?;
        self.narrow(Reason::OsMismatch, &self.index.targets.running(spec.planned_os()), |_| {
            "launches another operating system".into()
        })?;
        let Some(starting) = self.index.starting_image(self.class) else { return Ok(()) };
        self.narrow(Reason::RequirementsNotMet, &starting, |this| {
            let builds =
                this.offers().map(|offer| this.index.targets.offers.shape(offer).platform.windows_build.as_deref());
            format!(
                "its image's tag is for Windows {}, and will not start on {}",
                spec.image_builds.unwrap_or_default().join(" or "),
                list(builds.flatten().collect::<BTreeSet<_>>().into_iter())
            )
        })
    }

    pub(super) fn volumes(&mut self) -> Result<(), Obstacle> {
        let mut terms = self.index.volumes[self.class.traits.volumes].terms.iter();
        terms.try_for_each(|terms| self.meet_any(terms, Reason::VolumeUnavailable, "its volume needs"))
    }

    /// If no term can be met, the obstacle is that of the term that gets furthest.
    fn meet_any(&mut self, terms: &[Requirements], reason: Reason, needs: &str) -> Result<(), Obstacle> {
        let (before, any) = (self.left.clone(), self.index.targets.meeting_any(terms));
        if before.intersects(&any) {
            return self.narrow(reason, &any, |_| String::new());
        }
        let misses = terms.iter().rev().filter_map(|term| {
            self.left = before.clone();
            term.iter()
                .enumerate()
                .find_map(|(met, requirement)| Some((met, self.meet(requirement, reason, needs).err()?)))
        });
        misses.max_by_key(|(met, _)| *met).map_or(Ok(()), |(_, obstacle)| Err(obstacle))
    }

    fn meet(&mut self, requirement: &Requirement, reason: Reason, needs: &str) -> Result<(), Obstacle> {
        let targets = &self.index.targets;
        self.narrow(reason, &targets.meeting(requirement), |this| {
            if requirement.key.is_empty() {
                return "has an empty node affinity term, which matches no node".into();
            }
            let label = TypeLabel::from_key(&requirement.key);
            let wanted =
                label.and_then(|label| this.exclusions(|it| requirement.operator.allows(label.value(it).as_deref())));
            let column = targets.column(&requirement.key);
            let values: BTreeSet<_> =
                this.offers().filter_map(|offer| Some(column.values[column.domain(offer)?].as_str())).collect();
            match wanted {
                Some(exclusions) => format!("{needs} {requirement}, but {exclusions}"),
                None if matches!(&*requirement.key, names::HOSTNAME | names::NODE_NAME_FIELD) => {
                    format!("{needs} {requirement}, which no new node can be")
                }
                None if values.is_empty() => format!("{needs} {requirement}; its nodes have no such label"),
                None => format!("{needs} {requirement}; its nodes have {}", list(values.into_iter())),
            }
        })
    }
}
