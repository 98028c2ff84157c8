//! JSON into a tree. The YAML parser reads JSON too, but a cluster dump needs serde_json's speed.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::split::line_ends;
use super::tree::{Malformed, Position, Shape, Tree, too_deep};

pub(super) fn parse(text: &str) -> Result<Tree, Malformed> {
    let tree = Tree::for_bytes(text.len() / 2);
    let mut builder = Builder { tree, text, reached: 0, position: Position { line: 1, offset: 0 } };
    let mut parser = serde_json::Deserializer::from_str(text);
    match (&mut builder).deserialize(&mut parser).and_then(|()| parser.end()) {
        Ok(()) => Ok(builder.tree),
        Err(error) => Err(malformed(&error)),
    }
}

/// Whether text opens with brackets and a quoted key, which few people write in YAML.
pub(super) fn is_likely(text: &[u8]) -> bool {
    let mut marks = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!(marks.next(), Some(b'[' | b'{')) && marks.find(|byte| !matches!(byte, b'[' | b'{')) == Some(&b'"')
}

pub(super) fn malformed(error: &serde_json::Error) -> Malformed {
    let position = Position { line: error.line() as u32, offset: error.column().saturating_sub(1) as u32 };
    let described = error.to_string();
    match described.rsplit_once(" at line ").map_or(described.as_str(), |(cause, _)| cause) {
        TOO_DEEP => too_deep(position),
        cause => Malformed { position, message: format!("invalid JSON: {cause}") },
    }
}

/// serde_json's words for its own bound, which is a little over ours.
const TOO_DEEP: &str = "recursion limit exceeded";

/// serde_json gives no positions, but lends out its strings, whose addresses say where they are.
/// Any other value is placed at the string before it, which is usually its key.
struct Builder<'de> {
    tree: Tree,
    text: &'de str,
    /// The byte at `position`.
    reached: usize,
    position: Position,
}

impl Builder<'_> {
    fn move_to(&mut self, lent: &str) {
        let quote = lent.as_ptr().addr().saturating_sub(self.text.as_ptr().addr() + 1);
        let Some(passed) = self.text.get(self.reached..quote) else { return };
        self.reached = quote;
        match passed.rfind('\n') {
            Some(end) => {
                self.position.line += line_ends(&passed.as_bytes()[..=end]);
                self.position.offset = (passed.len() - end - 1) as u32;
            }
            None => self.position.offset += passed.chars().count() as u32,
        }
    }

    fn scalar<E>(&mut self, shape: Shape, text: &str) -> Result<(), E> {
        self.tree.scalar(shape, text, self.position);
        Ok(())
    }

    fn close<E: de::Error>(&mut self, shape: Shape, from: usize) -> Result<(), E> {
        let position = self.tree.pending.get(from).map_or(self.position, |first| self.tree.value(*first).position());
        self.tree.close(shape, from, position).map(drop).map_err(|_| E::custom(TOO_DEEP))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Builder<'de> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Builder<'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.scalar(Shape::Null, "")
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.scalar(Shape::Bare, if value { "true" } else { "false" })
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.scalar(Shape::Bare, &value.to_string())
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.scalar(Shape::Bare, &value.to_string())
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.scalar(Shape::Bare, &value.to_string())
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.scalar(Shape::Text, value)
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<(), E> {
        self.move_to(value);
        self.scalar(Shape::Text, value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let from = self.tree.pending.len();
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.close(Shape::List, from)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let from = self.tree.pending.len();
        while entries.next_key_seed(&mut *self)?.is_some() {
            entries.next_value_seed(&mut *self)?;
        }
        self.close(Shape::Map, from)
    }
}
