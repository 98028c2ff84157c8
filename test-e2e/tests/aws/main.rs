//! The AWS side alone, with no control plane: the real SDK against the simulated account, and against moto.

mod devices;
mod faults;
mod images;
mod launching;
mod moto;
mod network;
mod partitions;
mod prices;
mod removal;
mod rig;
mod templates;
mod zones;
