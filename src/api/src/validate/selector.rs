//! The rules for selector maps and selector terms.

use std::collections::BTreeMap;

use super::{Faults, entry, has_placeholder};
use crate::template::selector::{ID_KEYS, NAME_KEY, OWNERS_KEY, SSM_KEY, items};
use crate::template::{NodeTemplateSpec, ReservationTerm};

type Map = BTreeMap<String, String>;

/// One term of any kind.
struct Term<'a> {
    id: &'a Option<String>,
    ssm_parameter: &'a Option<String>,
    name: &'a Option<String>,
    owner: &'a Option<String>,
    tags: &'a Map,
}

impl<'a> Term<'a> {
    fn new(id: &'a Option<String>, name: &'a Option<String>, tags: &'a Map) -> Self {
        Self { id, ssm_parameter: &None, name, owner: &None, tags }
    }
}

/// A selector map and the list of terms that can stand in for it.
struct Selection<'a> {
    field: &'static str,
    id_prefix: &'static str,
    special_keys: &'static [&'static str],
    is_required: bool,
    map: &'a Map,
    terms: Vec<Term<'a>>,
}

impl Faults {
    pub(super) fn selectors(&mut self, spec: &NodeTemplateSpec) {
        self.selection(Selection {
            field: "subnetSelector",
            id_prefix: "subnet-",
            special_keys: &[],
            is_required: true,
            map: &spec.subnet_selector,
            terms: spec.subnet_selector_terms.iter().map(|term| Term::new(&term.id, &None, &term.tags)).collect(),
        });
        let groups = spec.security_group_selector_terms.iter();
        self.selection(Selection {
            field: "securityGroupSelector",
            id_prefix: "sg-",
            special_keys: &[NAME_KEY],
            // That field has its own fault, and would have brought the groups.
            is_required: spec.launch_template.is_none(),
            map: &spec.security_group_selector,
            terms: groups.map(|term| Term::new(&term.id, &term.name, &term.tags)).collect(),
        });
        let images = spec.ami_selector_terms.iter().map(|term| Term {
            ssm_parameter: &term.ssm_parameter,
            owner: &term.owner,
            ..Term::new(&term.id, &term.name, &term.tags)
        });
        self.selection(Selection {
            field: "amiSelector",
            id_prefix: "ami-",
            special_keys: &[NAME_KEY, OWNERS_KEY, SSM_KEY],
            is_required: false,
            map: &spec.ami_selector,
            terms: images.collect(),
        });
        self.reservations(&spec.capacity_reservation_selector_terms);
    }

    fn reservations(&mut self, terms: &[ReservationTerm]) {
        self.at_most("spec.capacityReservationSelectorTerms", terms, 30);
        for (index, ReservationTerm { id, tags, owner_id, instance_match_criteria }) in terms.iter().enumerate() {
            let path = format!("spec.capacityReservationSelectorTerms[{index}]");
            let searches = !tags.is_empty() || instance_match_criteria.is_some();
            self.unless(
                id.is_some() || searches,
                &path,
                "selects nothing: give it an id, tags or instanceMatchCriteria",
            );
            if let Some(id) = id {
                self.unless(!searches && owner_id.is_none(), format!("{path}.id"), "must be the term's only member");
                self.id(&format!("{path}.id"), id, "cr-");
            }
            let is_account =
                |id: &String| has_placeholder(id) || (id.len() == 12 && id.bytes().all(|it| it.is_ascii_digit()));
            self.unless(
                owner_id.as_ref().is_none_or(is_account),
                format!("{path}.ownerID"),
                "must be an account's 12 digits",
            );
            for (key, _) in tags.iter().filter(|(key, value)| key.is_empty() || value.is_empty()) {
                self.add(entry(&format!("{path}.tags"), key), "neither key nor value may be empty");
            }
        }
    }

    fn selection(&mut self, selection: Selection) {
        let Selection { field, map, terms, .. } = &selection;
        let (map_path, terms_path) = (format!("spec.{field}"), format!("spec.{field}Terms"));
        match (map.is_empty(), terms.is_empty()) {
            (true, true) => self.unless(!selection.is_required, &map_path, "is required"),
            (false, false) => self.add(&terms_path, format!("cannot be given together with {field}")),
            _ => {}
        }
        for (key, value) in *map {
            self.map_entry(&entry(&map_path, key), key, value, &selection);
        }
        self.at_most(&terms_path, terms, 30);
        for (index, term) in terms.iter().enumerate() {
            self.term(&format!("{terms_path}[{index}]"), term, selection.id_prefix);
        }
    }

    fn map_entry(&mut self, path: &str, key: &str, value: &str, selection: &Selection) {
        self.unless(!key.is_empty() && items(value).next().is_some(), path, "neither key nor value may be empty");
        let is_id = ID_KEYS.contains(&key);
        self.unless(!(is_id || key == SSM_KEY) || selection.map.len() == 1, path, "must be the selector's only entry");
        if is_id {
            items(value).for_each(|id| self.id(path, id, selection.id_prefix));
        } else if key.starts_with("aws::") && !selection.special_keys.contains(&key) {
            let known = [&ID_KEYS[..1], selection.special_keys].concat().join(", ");
            self.add(path, format!("is not a key of {}, which takes tags and {known}", selection.field));
        }
    }

    fn term(&mut self, path: &str, term: &Term, id_prefix: &str) {
        let members =
            [("id", term.id), ("ssmParameter", term.ssm_parameter), ("name", term.name), ("owner", term.owner)];
        let count = members.iter().filter(|(_, value)| value.is_some()).count() + usize::from(!term.tags.is_empty());
        self.unless(count > usize::from(term.owner.is_some()), path, "selects nothing: give it an id, tags or a name");
        for (member, value) in members.into_iter().filter_map(|(member, value)| Some((member, value.as_ref()?))) {
            let (member_path, is_exclusive) = (format!("{path}.{member}"), matches!(member, "id" | "ssmParameter"));
            self.unless(!is_exclusive || count == 1, &member_path, "must be the term's only member");
            match member {
                "id" => self.id(&member_path, value, id_prefix),
                _ => self.unless(!value.is_empty(), member_path, "must not be empty"),
            }
        }
        for (key, _) in term.tags.iter().filter(|(key, value)| key.is_empty() || value.is_empty()) {
            self.add(entry(&format!("{path}.tags"), key), "neither key nor value may be empty");
        }
    }

    fn id(&mut self, path: &str, id: &str, prefix: &str) {
        let is_id = id.strip_prefix(prefix).is_some_and(|rest| !rest.is_empty() && !rest.contains(['*', '?', ' ']));
        if !is_id && !has_placeholder(id) {
            self.add(path, format!("{id:?} is not an id that starts with {prefix}"));
        }
    }
}
