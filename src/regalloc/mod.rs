//! Gives registers to the values of new or reordered blocks. What does not fit is refused, unless `spill` has made room.
//!
//! 1. `interference` builds the graph of values that are live at the same time.
//! 2. `bundles` merges the values that must share a register or sit side by side, and then coalesces those that an
//!    edge passes to a block parameter.
//! 3. `colour` gives each bundle its registers greedily, and `tabu` searches where that fails.
//! 4. `moves` adds copies on the edges whose ends still differ.
//! 5. `check`, which shares none of these decisions, verifies the result.

mod bundles;
mod check;
mod colour;
mod interference;
mod moves;
mod save_region;
mod shorten;
mod spill;
mod tabu;
#[cfg(test)]
mod tests;

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Function, Inst, Value};
use crate::machine::{Register, RegisterEnv, RegisterSet};
use crate::remark::Reason;
use crate::remark::{Bug, Failure};
use bundles::{ArgumentRef, Bundles, Eagerness};
use interference::Interference;
use save_region::SaveRegion;
pub(crate) use shorten::shorten;
pub(crate) use spill::Spiller;

/// How often bundles are built, with the arguments that conflict copied after each failure.
const MOST_BUNDLING_ATTEMPTS: usize = 3;

#[derive(Clone, Debug, Default)]
pub(crate) struct Assignment {
    pub registers: Registers,
    /// The registers that are kept on the stack while control is in the save region.
    pub saved: RegisterSet,
    /// The bytes below those, in which values are spilled.
    pub room: i64,
}

/// Assigns the values of the blocks in `layout`, adding copies to them and blocks to it where it must.
///
/// `saving_blocks` are the save region, round which registers may be saved and restored. Spare registers are open to
/// values that live only there. So, where nothing else will do, are the registers of values that only pass through it.
///
/// `patience` is how many steps without progress the tabu search may take.
pub(crate) fn assign(
    function: &mut Function,
    layout: &mut Vec<Block>,
    saving_blocks: &mut Vec<Block>,
    env: &RegisterEnv,
    patience: u32,
) -> Result<Assignment, Failure> {
    let mut save_region = SaveRegion::new(saving_blocks);
    let mut coloured = bundle_and_colour(function, layout, &save_region, env, patience)?;
    if coloured.is_none() && env.may_save && save_region.park(function, env) {
        coloured = bundle_and_colour(function, layout, &save_region, env, patience)?;
    }
    let coloured = coloured.ok_or(Reason::Registers)?;
    *function = coloured.function;
    *layout = coloured.layout;
    let save_region = coloured.save_region;
    let registers = coloured.registers;

    let assignment = Assignment { saved: save_region.saved(function, &registers, env), registers, room: 0 };
    check::check(function, layout, &save_region, &assignment, env).map_err(Bug)?;
    *saving_blocks = save_region.blocks;
    Ok(assignment)
}

/// The register of each value.
pub(crate) type Registers = SecondaryMap<Value, Option<Register>>;

/// Code with its registers, and with the moves that they call for.
struct Coloured {
    function: Function,
    layout: Vec<Block>,
    save_region: SaveRegion,
    registers: Registers,
}

/// Builds the bundles that the instructions require, copying arguments until none conflict, and colours them.
fn bundle_and_colour(
    function: &mut Function,
    layout: &[Block],
    save_region: &SaveRegion,
    env: &RegisterEnv,
    patience: u32,
) -> Result<Option<Coloured>, Failure> {
    for _ in 0..MOST_BUNDLING_ATTEMPTS {
        let interference = Interference::new(function, layout, save_region, env);
        let required = match Bundles::required(function, layout, &interference, env) {
            Ok(required) => required,
            Err(conflicts) => {
                copy_arguments(function, env, conflicts)?;
                continue;
            }
        };

        // What the least coalescing cannot colour, no other can, so only that is worth a long search.
        let mut attempts = Vec::from(Eagerness::ALL.map(|eagerness| (eagerness, patience / 16)));
        if patience > 0 {
            attempts.push((Eagerness::BackEdges, patience));
        }
        for (eagerness, patience) in attempts {
            let bundles = required.clone().coalesced(eagerness);
            let Some(mut registers) = colour::colour(&bundles, &interference, env, patience) else { continue };

            // Values that trade places need a register to do it in, and another colouring may spare them that. So the
            // moves go into a copy of the code.
            let mut function = function.clone();
            let mut layout = layout.to_vec();
            let mut save_region = save_region.clone();
            if moves::resolve_edges(&mut function, &mut layout, &mut save_region, &mut registers, env).is_ok() {
                return Ok(Some(Coloured { function, layout, save_region, registers }));
            }
        }
        return Ok(None);
    }
    Err(Reason::Registers.into())
}

/// Gives each of these arguments a copy of its own, just before its instruction.
fn copy_arguments(function: &mut Function, env: &RegisterEnv, mut arguments: Vec<ArgumentRef>) -> Result<(), Failure> {
    arguments.sort_unstable();
    arguments.dedup();
    // Later instructions go first, so that the indexes of earlier ones stay true.
    for of_one_inst in arguments.chunk_by(|one, other| one.block == other.block && one.inst == other.inst).rev() {
        for (inserted, &ArgumentRef { block, inst, arg }) in of_one_inst.iter().enumerate() {
            let source = function.blocks[block].insts[inst + inserted].args[arg];
            let op = env.machine.copy(function.ty(source)).ok_or(Reason::Registers)?;
            let copy = function.add_value_like(source);
            let insts = &mut function.blocks[block].insts;
            insts[inst + inserted].args[arg] = copy;
            insts.insert(inst, Inst::new(op, &[source], &[copy]));
        }
    }
    Ok(())
}
