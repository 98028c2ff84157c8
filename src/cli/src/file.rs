//! The files that a command is asked to write.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::args::World;
use crate::failure::{Failure, Outcome};

/// Refuses a file that is an input too, or whose folder is missing. Either would show only after the work was done.
pub fn check<'a>(path: &Path, inputs: impl Iterator<Item = &'a PathBuf>, world: &'a World) -> Outcome<()> {
    let mut inputs = inputs.chain(&world.prices).chain(&world.adjust_prices).filter_map(|it| it.canonicalize().ok());
    if path.canonicalize().is_ok_and(|path| inputs.any(|input| input == path)) {
        return Err(named_twice(path));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    folder.map(Path::metadata).transpose().map(drop).map_err(|error| Failure::WriteFile(path.to_owned(), error))
}

pub fn named_twice(path: &Path) -> Failure {
    Failure::Usage(format!("{} is named twice, and would be overwritten", path.display()))
}

pub fn write(path: &Path, contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Outcome<()> {
    let written = File::create(path).map(BufWriter::new).and_then(|mut file| contents(&mut file).and(file.flush()));
    written.map_err(|error| Failure::WriteFile(path.to_owned(), error))
}
