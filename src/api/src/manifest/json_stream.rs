//! Finds where JSON values and the items of a long list begin and end, by letting serde pass over them.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, BufRead, Read};
use std::ops::Range;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, json};

use super::split::{CUT_BYTES, Piece, SplitError, Take, line_ends};
use super::{json, limits};

/// What was read in the hope that it was JSON.
pub(super) struct Rest {
    pub bytes: Vec<u8>,
    pub lines_before: u32,
    /// Why it is not.
    pub error: SplitError,
}

/// Hands on values for as long as the input is JSON.
pub(super) fn split(input: &mut impl BufRead, take: &mut Take<'_>) -> Result<Rest, SplitError> {
    let mut lines_before = 0;
    loop {
        let (tape, head, items) = Default::default();
        let mut walk = Walk { tape: &tape, lines_before, take, head, items, is_cut: false, failure: None };
        let mut parser = serde_json::Deserializer::from_reader(Recorder { input, tape: &tape });
        let outcome = parser.deserialize_any(Top(&mut walk));
        let (Walk { is_cut, failure, lines_before: lines_cut, .. }, bytes) = (walk, tape.take());
        let Err(error) = outcome else {
            let lines = line_ends(&bytes);
            if !is_cut {
                take(Piece { bytes, lines_before, continues: false })?;
            }
            lines_before = lines_cut.saturating_add(lines);
            continue;
        };
        return match failure {
            Some(failure) => Err(failure),
            None if bytes.len() > limits::OBJECT_BYTES => {
                Err(SplitError::TooLong { line: lines_cut.saturating_add(1) })
            }
            None if error.is_io() => Err(SplitError::Read(error.into())),
            None => {
                let malformed = json::malformed(&error);
                let line = lines_before.saturating_add(malformed.position.line);
                let error = SplitError::Malformed { line, message: malformed.message };
                if is_cut { Err(error) } else { Ok(Rest { bytes, lines_before, error }) }
            }
        };
    }
}

/// Keeps what serde reads, which it does a byte at a time and no further than it must.
struct Recorder<'a, R> {
    input: &'a mut R,
    tape: &'a RefCell<Vec<u8>>,
}

impl<R: BufRead> Read for Recorder<'_, R> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut tape = self.tape.borrow_mut();
        if tape.len() > limits::OBJECT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let (Some(&byte), Some(slot)) = (self.input.fill_buf()?.first(), buffer.first_mut()) else { return Ok(0) };
        *slot = byte;
        tape.push(byte);
        self.input.consume(1);
        Ok(1)
    }
}

/// The passage over one value.
struct Walk<'a, 't> {
    /// What has been read and not handed on.
    tape: &'a RefCell<Vec<u8>>,
    lines_before: u32,
    take: &'a mut Take<'t>,
    /// The list's `apiVersion` and `kind`, which its items may leave out.
    head: Map<String, Value>,
    /// Where the items are on the tape.
    items: Vec<Range<usize>>,
    is_cut: bool,
    failure: Option<SplitError>,
}

impl Walk<'_, '_> {
    /// Hands on the items so far, each as a piece. The list goes first, without them.
    fn cut(&mut self) -> Result<(), SplitError> {
        if !std::mem::replace(&mut self.is_cut, true) {
            let mut list = Value::Object(std::mem::take(&mut self.head));
            list["items"] = json!([]);
            (self.take)(Piece { bytes: list.to_string().into(), lines_before: self.lines_before, continues: false })?;
        }
        let (mut tape, mut done) = (self.tape.borrow_mut(), 0);
        for Range { start, end } in self.items.drain(..) {
            let indent = tape[done..start].iter().rev().take_while(|byte| **byte == b' ').count();
            let lines_before = self.lines_before.saturating_add(line_ends(&tape[done..start]));
            (self.take)(Piece { bytes: tape[start - indent..end].to_vec(), lines_before, continues: true })?;
            (self.lines_before, done) = (lines_before.saturating_add(line_ends(&tape[start..end])), end);
        }
        tape.drain(..done);
        Ok(())
    }
}

/// An object, or an array of them.
struct Top<'w, 'a, 't>(&'w mut Walk<'a, 't>);
struct Items<'w, 'a, 't>(&'w mut Walk<'a, 't>);
struct Item<'a>(&'a RefCell<Vec<u8>>);

impl<'de> Visitor<'de> for Top<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        Items(self.0).visit_seq(items)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            match key.as_str() {
                "items" => entries.next_value_seed(Items(self.0))?,
                "apiVersion" | "kind" => drop(self.0.head.insert(key, entries.next_value()?)),
                _ => drop(entries.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Items<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let walk = self.0;
        while let Some(item) = items.next_element_seed(Item(walk.tape))? {
            let is_long = walk.is_cut || item.end > CUT_BYTES;
            walk.items.push(item);
            if is_long && let Err(failure) = walk.cut() {
                walk.failure = Some(failure);
                return Err(de::Error::custom("reading has stopped"));
            }
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Item<'_> {
    type Value = Range<usize>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Range<usize>, D::Error> {
        // serde has looked at the item's first byte, and finds the end of a number by reading past it.
        let start = self.0.borrow().len() - 1;
        deserializer.deserialize_ignored_any(IgnoredAny)?;
        let tape = self.0.borrow();
        Ok(start..tape.len() - usize::from(matches!(tape[start], b'-' | b'0'..=b'9')))
    }
}
