//! The next step of a move, from its record and what can be seen of it.

use mullion_api::upkeep::{Move, MovePhase};

use super::move_plans::Room;

/// How far a replacement has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Replacement {
    Launching,
    Booting,
    Usable,
}

/// What can be seen of a move.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observed {
    /// Its replacements, but for those that are gone or going.
    pub replacements: Vec<Replacement>,
    /// What forbids evicting from its nodes now.
    pub objection: Option<String>,
    pub room: Room,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Wait,
    Advance(MovePhase),
    /// Delete the Machines, which drains and terminates them.
    Remove,
    CallOff(CallOff),
}

/// Why a move is called off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum CallOff {
    /// Its start was cut short, and the plan behind it is lost.
    CutShort,
    NotLaunched,
    NotJoined,
    /// This Deployment was restarted, and its new pod did not become Ready.
    NotSurged(String),
    Objection(String),
}

impl std::fmt::Display for CallOff {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::CutShort => "it was interrupted before its replacements were launched",
            Self::NotLaunched => "a replacement could not be launched",
            Self::NotJoined => "a replacement never became a usable node",
            Self::NotSurged(deployment) => return write!(f, "the new pod of Deployment {deployment} is not Ready"),
            Self::Objection(why) => why,
        })
    }
}

/// Decides for a move that nothing in this process is still starting.
pub(crate) fn next(record: &Move, seen: &Observed) -> Step {
    let all_there = seen.replacements.len() >= record.launches as usize;
    let all_usable = seen.replacements.iter().all(|arrival| *arrival == Replacement::Usable);
    match (record.phase, &seen.objection, &seen.room) {
        (MovePhase::Evicting, ..) => Step::Remove,
        (MovePhase::Tainting, ..) => Step::CallOff(CallOff::CutShort),
        (MovePhase::Launching, ..) if !all_there => Step::CallOff(CallOff::NotLaunched),
        (MovePhase::Booting, ..) if !all_there => Step::CallOff(CallOff::NotJoined),
        (_, Some(why), _) => Step::CallOff(CallOff::Objection(why.clone())),
        (_, _, Room::Lacking(pod)) => Step::CallOff(CallOff::Objection(format!("pod {pod} has nowhere to go"))),
        (_, _, Room::Ready) if all_usable => Step::Advance(MovePhase::Evicting),
        (MovePhase::Launching, ..) if !all_usable && !seen.replacements.contains(&Replacement::Launching) => {
            Step::Advance(MovePhase::Booting)
        }
        _ => Step::Wait,
    }
}

#[cfg(test)]
mod tests {
    use mullion_api::upkeep::MoveReason;

    use super::*;

    fn step(phase: MovePhase, launches: u32, seen: Observed) -> Step {
        let reason = MoveReason::Drifted;
        next(&Move { id: "m".into(), reason, phase, launches, hourly_saving_micros: 0 }, &seen)
    }

    fn with(replacements: &[Replacement]) -> Observed {
        Observed { replacements: replacements.to_vec(), ..Observed::default() }
    }

    #[test]
    fn nothing_is_evicted_until_every_replacement_is_usable() {
        use Replacement::*;
        for (phase, replacements, expected) in [
            (MovePhase::Launching, [Launching, Booting], Step::Wait),
            (MovePhase::Launching, [Booting, Usable], Step::Advance(MovePhase::Booting)),
            (MovePhase::Booting, [Booting, Usable], Step::Wait),
            (MovePhase::Booting, [Usable, Usable], Step::Advance(MovePhase::Evicting)),
            (MovePhase::Launching, [Usable, Usable], Step::Advance(MovePhase::Evicting)),
        ] {
            assert_eq!(step(phase, 2, with(&replacements)), expected, "{phase:?} {replacements:?}");
        }
    }

    #[test]
    fn a_lost_replacement_calls_the_move_off() {
        assert_eq!(step(MovePhase::Launching, 2, with(&[Replacement::Usable])), Step::CallOff(CallOff::NotLaunched));
        assert_eq!(step(MovePhase::Booting, 1, with(&[])), Step::CallOff(CallOff::NotJoined));
    }

    #[test]
    fn a_move_found_half_started_is_undone() {
        assert_eq!(step(MovePhase::Tainting, 0, with(&[])), Step::CallOff(CallOff::CutShort));
    }

    #[test]
    fn an_objection_stops_a_move_only_before_its_evictions() {
        let seen = Observed { objection: Some("protected".into()), ..with(&[Replacement::Usable]) };
        assert_eq!(step(MovePhase::Booting, 1, seen.clone()), Step::CallOff(CallOff::Objection("protected".into())));
        assert_eq!(step(MovePhase::Evicting, 2, seen), Step::Remove);
    }

    #[test]
    fn pods_whose_room_was_taken_meanwhile_are_not_evicted() {
        let room = |room| step(MovePhase::Launching, 0, Observed { room, ..Observed::default() });
        assert_eq!(room(Room::Coming), Step::Wait);
        assert!(matches!(room(Room::Lacking("default/a".into())), Step::CallOff(CallOff::Objection(_))));
        assert_eq!(room(Room::Ready), Step::Advance(MovePhase::Evicting));
    }
}
