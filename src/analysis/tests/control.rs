use super::{block, parsed, value};
use crate::analysis::{Dominators, FlowGraph, Liveness, find_loops};
use crate::ir::Block;

const NEST: &str = r#"
block0(v0: i64, v1: i64):
    jump block1(v0)
block1(v2: i64):
    v3: i64 = "a"(v2)
    jump block2
block2:
    v4: i64 = "b"(v3)
    branch v4 zero 64, block2, block3
block3:
    branch v4 zero 8, block1(v4), block4
block4:
    branch v2 zero 64, block1(v2), block5
block5:
    return v1
"#;

#[test]
fn loops_nest() {
    let loops = find_loops(&FlowGraph::of(&parsed(NEST)));
    let shapes: Vec<_> =
        loops.iter().map(|it| (&it.blocks[..], &it.latches[..], it.preheader, it.depth, it.innermost)).collect();
    let outer = (&[1, 2, 3, 4].map(block)[..], &[3, 4].map(block)[..], Some(block(0)), 1, false);
    assert_eq!(shapes, [outer, (&[block(2)], &[block(2)], Some(block(1)), 2, true)]);
}

#[test]
fn a_cycle_with_two_entries_is_no_loop() {
    let text = "block0(v0: i8):\n branch v0 zero 8, block1, block2\n block1:\n jump block2\n block2:\n jump block1";
    assert!(find_loops(&FlowGraph::of(&parsed(text))).is_empty());
}

/// Over every graph of four blocks with up to two edges from each, entered at one block or at two.
#[test]
fn a_block_dominates_what_cannot_be_reached_without_it() {
    for (shape, roots) in (0..1 << 16).flat_map(|shape: u32| [(shape, vec![0]), (shape, vec![0, 2])]) {
        let successors = |from: Block| [0, 2].map(|at| block(shape >> (4 * from.as_u32() + at) & 3));
        let roots: Vec<Block> = roots.into_iter().map(block).collect();
        let graph = FlowGraph::new(roots.clone(), |from| successors(from).into());
        let dominators = Dominators::new(&graph);
        for cut in (0..4).map(block) {
            let without =
                FlowGraph::new(roots.clone(), |from| successors(from).into_iter().filter(|_| from != cut).collect());
            for to in (0..4).map(block) {
                let expected = graph.position(to).is_some() && (to == cut || without.position(to).is_none());
                assert_eq!(dominators.dominates(cut, to), expected, "{shape:#x} {roots:?} {cut} {to}");
            }
        }
    }
}

#[test]
fn values_are_live_round_the_loops_that_need_them() {
    let function = parsed(NEST);
    let liveness = Liveness::new(&function, &FlowGraph::of(&function));
    let live_in = |number| liveness.live_in(block(number)).map(|it| it.as_u32()).collect::<Vec<_>>();
    assert_eq!([0, 1, 2, 3, 4, 5].map(live_in), [&[][..], &[1], &[1, 2, 3], &[1, 2, 4], &[1, 2], &[1]]);
    let live_out: std::collections::BTreeSet<_> = liveness.live_out(&function, block(3)).collect();
    assert_eq!(live_out, [1, 2, 4].map(value).into());
}

/// A chain in which every link has a way out, through a block of its own, to one last block. It would take
/// minutes if the time grew with the square of the length.
#[test]
fn many_exits_to_one_block_take_linear_time() {
    const LAST: u32 = 600_000;
    for ways in [[1, 2], [2, 1]] {
        let graph = FlowGraph::new(vec![block(0)], |from| match from.as_u32() {
            LAST => Default::default(),
            link if link % 2 == 0 => ways.map(|way| block(link + way)).into(),
            _ => [block(LAST)][..].into(),
        });
        let dominators = Dominators::new(&graph);
        assert!(dominators.dominates(block(2), block(LAST - 1)) && !dominators.dominates(block(2), block(LAST)));
    }
}
