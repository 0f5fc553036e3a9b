//! What only a machine knows: its registers, what it can encode, and how long things take.

mod cpu;
mod cycle;
mod front_end;
mod pairs;
mod register;
mod register_env;
mod simulator;
mod store_buffer;
mod target;
mod timing;
mod token;

pub use cpu::Cpu;
pub(crate) use cpu::Erratum;
pub(crate) use cycle::{Cycle, Cycles};
pub use front_end::Flash;
pub(crate) use front_end::{FlashTiming, Prediction};
pub(crate) use pairs::{Fusion, PairClass};
pub(crate) use register::{Register, RegisterSet};
pub(crate) use register_env::{BANKS, Pressure, RegisterEnv, bank};
pub(crate) use simulator::Core;
pub(crate) use store_buffer::StoreBuffer;
pub(crate) use target::{
    CounterUse, Counting, Encoding, LoopIntrinsics, LoopUnit, Machine, NestTarget, Side, Step, Target, TypedTarget,
};
pub(crate) use timing::{Output, Timed, Timing};

pub(crate) use token::ValueToken;
