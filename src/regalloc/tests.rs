use super::*;
use crate::schedule::tests::lifted;

/// Checks the loop in its own registers, but for one result (instruction, index) that is moved to `unit`.
fn check_moved(body: &str, moved: Option<((usize, usize), u8)>) -> Result<(), String> {
    let piece = lifted(body);
    let mut env = piece.register_env();
    let block = Block::from_u32(1);
    let mut assignment = Assignment { room: 0, registers: env.homes.clone(), saved: RegisterSet::EMPTY };
    if let Some(((inst, index), unit)) = moved {
        let value = piece.function.blocks[block].insts[inst].results[index];
        env.homes[value] = None;
        assignment.registers[value] = Some(Register::unit(unit));
    }
    check::check(&piece.function, &[block], &SaveRegion::default(), &assignment, &env)
}

#[test]
fn the_checker_refuses_each_kind_of_wrong_assignment() {
    let body = "ldr x9, [x0]; ldr x10, [x0, 8]; add x11, x9, x10; movk x11, 1; stp x11, x9, [x1]; add x0, x0, 16
                ld2 {v16.8h, v17.8h}, [x1]; ldr q5, [x1]; mul v18.8h, v16.8h, v5.h[0]; stp q17, q18, [x1]";
    let refusal = |at, unit| check_moved(body, Some((at, unit))).unwrap_err();
    assert_eq!(check_moved(body, None), Ok(()));
    assert_eq!(check_moved(body, Some(((1, 0), 12))), Ok(()));
    assert!(refusal((1, 0), 9).contains("overwritten"));
    assert!(refusal((1, 0), 19).contains("may not have"));
    assert!(refusal((1, 0), 18).contains("may not have"));
    assert!(refusal((2, 0), 12).contains("tied"));
    assert!(refusal((5, 0), 12).contains("is not where"));
    assert!(refusal((6, 1), 32 + 20).contains("list"));
    assert!(refusal((7, 0), 32 + 20).contains("encoded"));
}

/// Assigns the loop's results afresh, from the vector registers `v16` and up. Returns the instructions added.
fn assign_with(body: &str, vectors: u8) -> Result<usize, Failure> {
    let piece = lifted(body);
    let mut function = piece.function.clone();
    let mut env = piece.register_env();
    let block = Block::from_u32(1);
    for &value in function.blocks[block].insts.iter().flat_map(|inst| &inst.results) {
        env.homes[value] = None;
    }
    env.free = env.free - RegisterSet::range(32, 47) - RegisterSet::range(48 + vectors, 63);
    let before = function.blocks[block].insts.len();
    assign(&mut function, &mut vec![block], &mut Vec::new(), &env, 1000)
        .map(|_| function.blocks[block].insts.len() - before)
}

#[test]
fn what_does_not_fit_is_refused() {
    let body = "ldp q16, q17, [x0]; ldr q18, [x0], 48; fmla v16.4s, v17.4s, v18.4s; str q16, [x1], 16";
    assert_eq!(assign_with(body, 3), Ok(0));
    assert_eq!(assign_with(body, 2), Err(Reason::Registers.into()));
}

#[test]
fn the_flags_count_as_no_vector_register() {
    let piece = lifted("ldr q16, [x0], 16; str q16, [x1], 16");
    let env = piece.register_env();
    assert_eq!(env.capacity()[1], (env.free & RegisterSet::range(32, 63)).len() as i32);
}

/// Each value has only the register of the one that it replaces, and the two lists have to agree.
#[test]
fn a_long_block_that_fills_every_register_is_coloured() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut body = String::from("ld1 {v16.4s-v19.4s}, [x0]; ldp q20, q21, [x0]");
    for _ in 0..200 {
        let own = random.u8(16..22);
        let other = random.u8(16..22);
        body += &format!("; add v{own}.4s, v{own}.4s, v{other}.4s");
    }
    body += "; st1 {v16.4s-v19.4s}, [x1]; stp q20, q21, [x1]";
    assert_eq!(assign_with(&body, 6), Ok(0));
}
