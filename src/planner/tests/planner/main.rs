//! The planner's behaviour, seen from outside. Every plan made here passes through the naive checker in `check`.
#![cfg(test)]

/// Returns this message as an error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

mod apply;
mod build;
mod check;
mod checker;
mod disruption;
mod properties;
mod provisioning;
mod static_pools;
mod warnings;
