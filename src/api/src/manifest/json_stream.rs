//! Finds where JSON values and the items of a long list begin and end, by letting serde pass over them.
//!
//! serde gets a window of the input and not a reader, from which it would take a byte at a time and double the time
//! that a dump takes. So the punctuation of the outermost list is read here.

use std::io::{self, Read};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Deserializer, Value, json};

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
pub(super) fn split(input: impl Read, take: &mut Take<'_>) -> Result<Rest, SplitError> {
    let mut window =
        Window { input, bytes: Vec::new(), start: 0, at: 0, lines_before: 0, has_ended: false, is_cut: false };
    loop {
        match window.top(take) {
            Ok(()) => {}
            Err(error @ SplitError::Malformed { .. }) if !window.is_cut => {
                window.bytes.drain(..window.start);
                return Ok(Rest { bytes: window.bytes, lines_before: window.lines_before, error });
            }
            Err(error) => return Err(error),
        }
    }
}

struct Window<R> {
    input: R,
    bytes: Vec<u8>,
    /// What comes before this has been handed on.
    start: usize,
    at: usize,
    /// The lines before `start`.
    lines_before: u32,
    has_ended: bool,
    /// Whether part of the present value has been handed on.
    is_cut: bool,
}

impl<R: Read> Window<R> {
    fn top(&mut self, take: &mut Take<'_>) -> Result<(), SplitError> {
        self.is_cut = false;
        let opening = self.peek()?.filter(|byte| b"{[".contains(byte)).ok_or_else(|| self.expected("an object"))?;
        if self.value_within::<IgnoredAny>(CUT_BYTES)?.is_none() {
            // A list's items may leave their `apiVersion` and `kind` to it.
            let mut head = json!({"items": []});
            if opening == b'[' {
                self.items(&head, take)?;
            } else {
                self.members(b'}', |window| window.entry(&mut head, take))?;
            }
        }
        let piece = self.piece(false);
        if self.is_cut { Ok(()) } else { take(piece) }
    }

    fn entry(&mut self, head: &mut Value, take: &mut Take<'_>) -> Result<(), SplitError> {
        let key: String = self.value()?;
        if !self.eat(b':')? {
            return Err(self.expected("`:`"));
        }
        match key.as_str() {
            "items" if self.peek()? == Some(b'[') => self.items(head, take),
            "apiVersion" | "kind" => self.value().map(|value| head[key] = value),
            _ => self.value::<IgnoredAny>().map(drop),
        }
    }

    /// Hands on the list without its items, and then each of those.
    fn items(&mut self, head: &Value, take: &mut Take<'_>) -> Result<(), SplitError> {
        self.is_cut = true;
        take(Piece { bytes: head.to_string().into(), lines_before: self.lines_before, continues: false })?;
        self.members(b']', |window| {
            window.pass();
            window.value::<IgnoredAny>()?;
            take(window.piece(true))
        })
    }

    /// Reads from an opening bracket to its `close`.
    fn members(
        &mut self,
        close: u8,
        mut each: impl FnMut(&mut Self) -> Result<(), SplitError>,
    ) -> Result<(), SplitError> {
        self.at += 1;
        let mut is_first = true;
        while !self.eat(close)? {
            if !std::mem::take(&mut is_first) && !self.eat(b',')? {
                return Err(self.expected(&format!("`,` or `{}`", char::from(close))));
            }
            each(self)?;
        }
        Ok(())
    }

    fn value<T: DeserializeOwned>(&mut self) -> Result<T, SplitError> {
        match self.value_within(CUT_BYTES)? {
            Some(value) => Ok(value),
            None => self.value_within(limits::OBJECT_BYTES)?.ok_or_else(|| self.too_long()),
        }
    }

    /// Reads the next value, unless it is longer than `reach`.
    fn value_within<T: DeserializeOwned>(&mut self, reach: usize) -> Result<Option<T>, SplitError> {
        self.fill(reach)?;
        let mut ahead = &self.bytes[self.at..];
        let is_all = self.has_ended && ahead.len() <= reach;
        if !is_all {
            // serde takes half a number for a wrong one.
            let ends_well = |byte: &u8| !b"+-.eE".contains(byte);
            ahead = &ahead[..ahead[..reach].iter().rposition(ends_well).map_or(0, |last| last + 1)];
        }
        let mut values = Deserializer::from_slice(ahead).into_iter();
        match values.next() {
            Some(Ok(value)) => {
                self.at += values.byte_offset();
                Ok(Some(value))
            }
            Some(Err(error)) if is_all || !error.is_eof() => {
                let malformed = json::malformed(&error);
                let line = self.line().saturating_add(malformed.position.line.saturating_sub(1));
                Err(SplitError::Malformed { line, message: malformed.message })
            }
            None if is_all => Err(self.expected("a value")),
            _ => Ok(None),
        }
    }

    fn eat(&mut self, mark: u8) -> Result<bool, SplitError> {
        let is_next = self.peek()? == Some(mark);
        self.at += usize::from(is_next);
        Ok(is_next)
    }

    /// Moves to the next byte that is not blank, and gives it.
    fn peek(&mut self) -> Result<Option<u8>, SplitError> {
        loop {
            self.fill(CUT_BYTES)?;
            self.at = self.bytes.len() - self.bytes[self.at..].trim_ascii_start().len();
            if self.at - self.start > limits::OBJECT_BYTES {
                return Err(self.too_long());
            }
            if self.at < self.bytes.len() || self.has_ended {
                return Ok(self.bytes.get(self.at).copied());
            }
        }
    }

    /// Makes sure of so many bytes ahead, if the input has them.
    fn fill(&mut self, reach: usize) -> io::Result<()> {
        if !self.has_ended && self.bytes.len() - self.at < reach {
            self.bytes.drain(..self.start);
            (self.start, self.at) = (0, self.at - self.start);
            let wanted = reach + CUT_BYTES;
            self.has_ended = self.input.by_ref().take(wanted as u64).read_to_end(&mut self.bytes)? < wanted;
        }
        Ok(())
    }

    /// What has been read since the last piece.
    fn piece(&mut self, continues: bool) -> Piece {
        let piece =
            Piece { bytes: self.bytes[self.start..self.at].to_vec(), lines_before: self.lines_before, continues };
        self.pass();
        piece
    }

    fn pass(&mut self) {
        (self.lines_before, self.start) = (self.line() - 1, self.at);
    }

    fn line(&self) -> u32 {
        self.lines_before.saturating_add(line_ends(&self.bytes[self.start..self.at])).saturating_add(1)
    }

    fn expected(&self, what: &str) -> SplitError {
        let found = if self.at == self.bytes.len() { "EOF; " } else { "" };
        SplitError::Malformed { line: self.line(), message: format!("invalid JSON: {found}expected {what}") }
    }

    fn too_long(&self) -> SplitError {
        SplitError::TooLong { line: self.lines_before.saturating_add(1) }
    }
}
