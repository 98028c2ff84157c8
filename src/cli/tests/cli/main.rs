//! The `mullion` binary, run as a user would run it.
#![cfg(test)]

mod capacity;
mod commands;
mod converting;
mod documented;
mod dumps;
mod field_cases;
mod moves;
mod plan;
mod prices;
mod simulate;
mod spending;
mod support;
mod terminal;
