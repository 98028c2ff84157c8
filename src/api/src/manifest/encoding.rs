//! Turns bytes into text as kubectl does.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// A byte-order mark names the encoding; without one it is UTF-8. A byte that does not fit becomes U+FFFD.
pub(crate) fn utf8_stream(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(input)
}
