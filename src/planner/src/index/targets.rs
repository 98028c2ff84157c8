//! Label and taint rules compiled to sets of targets. A target is an offer or, after all offers, an existing node.

use std::{
    borrow::Cow,
    cell::{Cell, OnceCell},
    ops::Deref,
    rc::Rc,
};

use mullion_model::{
    Effect, Node, NodeState, Operator, Os, PodSpec, Requirement, Requirements, Taint, Toleration, names,
};

use rustc_hash::FxHashMap;

use super::offers::{Offers, ShapeLabel};
use crate::{
    bits::Bits,
    interner::{Interner, Memo},
};

/// A set of targets. Equal sets have equal ids.
#[derive(Clone)]
pub(crate) struct Mask {
    pub id: usize,
    bits: Rc<Bits>,
}

impl Deref for Mask {
    type Target = Bits;
    fn deref(&self) -> &Bits {
        &self.bits
    }
}

/// One label's value on every target.
pub(crate) struct Column {
    pub id: usize,
    pub key: String,
    /// The distinct values, which are the label's topology domains.
    pub values: Vec<String>,
    domains: Vec<u32>,
    /// The targets in each domain, and last those in none.
    members: OnceCell<Vec<Vec<u32>>>,
}

const ABSENT: u32 = u32::MAX;

impl Column {
    pub fn domain(&self, target: usize) -> Option<usize> {
        Some(self.domains[target]).filter(|domain| *domain != ABSENT).map(|domain| domain as usize)
    }

    fn members(&self) -> &[Vec<u32>] {
        self.members.get_or_init(|| {
            group(self.values.len() + 1, self.domains.iter().map(|it| (*it as usize).min(self.values.len())))
        })
    }
}

/// The positions at which each of so many numbers appears.
fn group(count: usize, numbers: impl Iterator<Item = usize>) -> Vec<Vec<u32>> {
    let mut groups = vec![Vec::new(); count];
    numbers.zip(0..).for_each(|(number, position)| groups[number].push(position));
    groups
}

pub(crate) struct Targets<'a> {
    pub offers: Offers<'a>,
    /// By name.
    pub nodes: Vec<&'a Node>,
    /// The pool of each node.
    pub node_pools: Vec<Option<usize>>,
    /// The distinct sets of taints, and the set of each pool and then of each node.
    taints: (Vec<Vec<&'a Taint>>, Vec<usize>),
    /// The targets of each pool, and then of each node.
    owned: Vec<Vec<u32>>,
    next_id: Cell<usize>,
    masks: Memo<Rc<Bits>, Mask>,
    columns: Memo<String, Rc<Column>>,
    requirements: Memo<Requirement, Mask>,
    selections: Memo<(&'a Requirements, &'a [Requirements]), Mask>,
    tolerations: Memo<(&'a [Toleration], bool), Mask>,
    systems: Memo<Os, Mask>,
    intersections: Memo<(usize, usize), Mask>,
    differences: Memo<(usize, usize), Mask>,
    domains: Memo<(usize, Option<usize>), Mask>,
}

impl<'a> Targets<'a> {
    pub fn new(offers: Offers<'a>, nodes: Vec<&'a Node>) -> Self {
        let pool_ids: FxHashMap<_, _> =
            offers.pools.iter().enumerate().rev().map(|(id, pool)| (&pool.name, id)).collect();
        let pool_of = |node: &&Node| pool_ids.get(node.pool.as_ref()?).copied();
        let node_pools: Vec<_> = nodes.iter().map(pool_of).collect();
        let lasting = nodes.iter().zip(&node_pools).map(|(&node, pool)| {
            let startup = pool.map_or(&[][..], |pool| &offers.pools[pool].startup_taints);
            let at_start = |taint: &Taint| startup.iter().any(|it| (&it.key, it.effect) == (&taint.key, taint.effect));
            let passes = |taint: &Taint| {
                taint.key == names::RESERVED_TAINT
                    || (node.state == NodeState::Booting && (taint.is_transient() || at_start(taint)))
            };
            node.taints.iter().filter(|taint| !passes(taint)).collect::<Vec<_>>()
        });
        let mut sets = Interner::default();
        let set_of = offers.pools.iter().map(|&pool| pool.taints.iter().collect()).chain(lasting);
        let set_of = set_of.map(|taints| sets.id(taints)).collect();
        let (pools, owners) = (offers.pools.len(), offers.pools.len() + nodes.len());
        Self {
            owned: group(owners, (0..offers.len()).map(|offer| offers.site(offer).pool).chain(pools..owners)),
            offers,
            nodes,
            node_pools,
            taints: (sets.values, set_of),
            next_id: Cell::new(0),
            masks: Memo::default(),
            columns: Memo::default(),
            requirements: Memo::default(),
            selections: Memo::default(),
            tolerations: Memo::default(),
            systems: Memo::default(),
            intersections: Memo::default(),
            differences: Memo::default(),
            domains: Memo::default(),
        }
    }

    /// The node that a target stands for, unless it is an offer.
    pub fn node(&self, target: usize) -> Option<usize> {
        target.checked_sub(self.offers.len())
    }

    pub fn pool(&self, target: usize) -> Option<usize> {
        self.node(target).map_or_else(|| Some(self.offers.site(target).pool), |node| self.node_pools[node])
    }

    /// Whether a target takes its pods' addresses from the subnet in prefixes.
    pub fn takes_prefixes(&self, target: usize) -> bool {
        match self.node(target) {
            None => self.offers.shape(target).prefix_delegation,
            // No interface has more than 50 addresses, so more than that are prefixes.
            Some(node) => self.nodes[node].allocatable.addresses >= 50,
        }
    }

    /// The offers in a mask, cheapest first.
    pub fn offers_in<'m>(&self, mask: &'m Bits) -> impl Iterator<Item = usize> + use<'m> {
        let offers = self.offers.len();
        mask.iter().take_while(move |target| *target < offers)
    }

    pub fn mask(&self, member: impl FnMut(usize) -> bool) -> Mask {
        self.intern(Bits::from_fn(self.offers.len() + self.nodes.len(), member))
    }

    /// The members of a mask that pass a test.
    pub fn filter(&self, mask: &Mask, passes: impl FnMut(usize) -> bool) -> Mask {
        self.intern(mask.filter(passes))
    }

    /// The offers of some pools, and some nodes. A node's number here comes after those of the pools.
    pub fn owned_by(&self, owners: impl Iterator<Item = usize>) -> Mask {
        self.union(owners.map(|owner| &self.owned[owner]))
    }

    fn union<'l>(&self, lists: impl Iterator<Item = &'l Vec<u32>>) -> Mask {
        let lists: Vec<&[u32]> = lists.map(Vec::as_slice).collect();
        self.intern(Bits::from_lists(self.offers.len() + self.nodes.len(), &lists))
    }

    /// The union of the chosen ones of some lists that together have every target, in the time that the fewer take.
    fn chosen(&self, lists: &[Vec<u32>], is_chosen: &[bool]) -> Mask {
        let those = |wanted: bool| lists.iter().zip(is_chosen).filter(move |it| *it.1 == wanted).map(|(list, _)| list);
        match those(true).map(Vec::len).sum::<usize>() * 2 <= self.offers.len() + self.nodes.len() {
            true => self.union(those(true)),
            false => self.without(&self.everything(), &self.union(those(false))),
        }
    }

    fn intern(&self, bits: Bits) -> Mask {
        let bits = Rc::new(bits);
        self.masks.get(bits.clone(), || Mask { id: self.fresh_id(), bits })
    }

    fn fresh_id(&self) -> usize {
        self.next_id.replace(self.next_id.get() + 1)
    }

    pub fn and(&self, a: &Mask, b: &Mask) -> Mask {
        if a.id == b.id {
            return a.clone();
        }
        self.intersections.get((a.id, b.id), || self.intern(a.and(b)))
    }

    pub fn or(&self, a: &Mask, b: &Mask) -> Mask {
        self.intern(a.or(b))
    }

    pub fn without(&self, a: &Mask, b: &Mask) -> Mask {
        self.differences.get((a.id, b.id), || self.intern(a.without(b)))
    }

    pub fn column(&self, key: &str) -> Rc<Column> {
        self.columns.get(key.to_owned(), || {
            let Offers { pools, models, sites, list, .. } = &self.offers;
            let mut values: Interner<Cow<str>> = Interner::default();
            let mut domain = |value: Option<_>| value.map_or(ABSENT, |value| values.id(value) as u32);
            let mut domains: Vec<u32> = if let Some(label) = ShapeLabel::from_key(key) {
                let by_model: Vec<_> =
                    models.iter().map(|model| domain(label.value(pools[model.pool], model.shape))).collect();
                list.iter().map(|offer| by_model[offer.model as usize]).collect()
            } else {
                let labels = sites.iter().map(|site| site.label(pools[site.pool], key));
                let by_site: Vec<_> = labels.map(|value| domain(value.map(Cow::Borrowed))).collect();
                list.iter().map(|offer| by_site[offer.site as usize]).collect()
            };
            domains.extend(self.nodes.iter().map(|node| {
                let named = matches!(key, names::NODE_NAME_FIELD | names::HOSTNAME).then_some(&*node.name);
                domain(node.labels.get(key).map(String::as_str).or(named).map(Cow::Borrowed))
            }));
            let values = values.values.into_iter().map(Cow::into_owned).collect();
            Rc::new(Column { id: self.fresh_id(), key: key.to_owned(), values, domains, members: OnceCell::new() })
        })
    }

    /// The targets in one domain, or those that lack the label.
    pub fn in_domain(&self, column: &Column, domain: Option<usize>) -> Mask {
        self.domains.get((column.id, domain), || {
            self.union([&column.members()[domain.unwrap_or(column.values.len())]].into_iter())
        })
    }

    pub fn meeting(&self, requirement: &Requirement) -> Mask {
        self.requirements.get(requirement.clone(), || {
            let column = self.column(&requirement.key);
            let values = column.values.iter().map(|value| Some(value.as_str())).chain([None]);
            self.chosen(column.members(), &Vec::from_iter(values.map(|value| requirement.operator.allows(value))))
        })
    }

    pub fn labelled(&self, key: &str) -> Mask {
        self.meeting(&Requirement::new(key, Operator::Exists))
    }

    pub fn everything(&self) -> Mask {
        self.domains.get((usize::MAX, None), || self.mask(|_| true))
    }

    pub fn meeting_all(&self, requirements: &Requirements) -> Mask {
        requirements.iter().fold(self.everything(), |mask, requirement| self.and(&mask, &self.meeting(requirement)))
    }

    /// With no terms, every target.
    pub fn meeting_any(&self, terms: &[Requirements]) -> Mask {
        let masks = terms.iter().map(|term| self.meeting_all(term));
        masks.reduce(|a, b| self.or(&a, &b)).unwrap_or_else(|| self.everything())
    }

    /// The targets that meet the node selector and required node affinity.
    pub fn selected_by(&self, spec: &'a PodSpec) -> Mask {
        self.selections.get((&spec.node_selector, &spec.node_terms), || {
            self.and(&self.meeting_all(&spec.node_selector), &self.meeting_any(&spec.node_terms))
        })
    }

    /// A node that names no operating system counts as Linux.
    pub fn running(&self, os: Os) -> Mask {
        self.systems.get(os, || {
            let windows = vec![Os::Windows.as_str().to_owned()];
            let operator = if os == Os::Windows { Operator::In(windows) } else { Operator::NotIn(windows) };
            self.meeting(&Requirement::new(names::OS, operator))
        })
    }

    /// The targets whose taints these tolerations cover; when `choosy`, their `PreferNoSchedule` taints too.
    pub fn tolerated_by(&self, tolerations: &'a [Toleration], choosy: bool) -> Mask {
        self.tolerations.get((tolerations, choosy), || {
            let (sets, set_of) = &self.taints;
            let passes = |taint: &&Taint| {
                taint.is_tolerated_by(tolerations) || (!choosy && taint.effect == Effect::PreferNoSchedule)
            };
            let tolerated: Vec<_> = sets.iter().map(|taints| taints.iter().all(passes)).collect();
            self.chosen(&self.owned, &Vec::from_iter(set_of.iter().map(|set| tolerated[*set])))
        })
    }
}
