//! The order of a function's blocks, and its loops.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;

pub struct Graph {
    /// The blocks that control can reach, in reverse postorder.
    pub order: Vec<usize>,
    /// Each block's place in that order.
    pub rank: Vec<usize>,
    pub predecessors: Vec<Vec<usize>>,
    /// By header.
    pub loops: Vec<Option<CheckedLoop>>,
    /// For each block of an innermost loop, the header.
    pub innermost: Vec<Option<usize>>,
}

pub struct CheckedLoop {
    pub blocks: FixedBitSet,
    /// Control comes in at the header alone.
    pub is_natural: bool,
}

impl Graph {
    pub fn new(successors: Vec<Vec<usize>>, roots: &[usize]) -> Graph {
        let count = successors.len();
        let mut order = Vec::new();
        let mut seen = FixedBitSet::with_capacity(count);
        for &root in roots {
            if seen.put(root) {
                continue;
            }
            // Each block, with how many of its successors have been visited.
            let mut stack = vec![(root, 0)];
            while let Some((block, visited)) = stack.pop() {
                let Some(&next) = successors[block].get(visited) else {
                    order.push(block);
                    continue;
                };
                stack.push((block, visited + 1));
                if !seen.put(next) {
                    stack.push((next, 0));
                }
            }
        }
        order.reverse();

        let mut rank = vec![usize::MAX; count];
        let mut predecessors = vec![Vec::new(); count];
        for (place, &block) in order.iter().enumerate() {
            rank[block] = place;
            for &to in &successors[block] {
                predecessors[to].push(block);
            }
        }

        let mut graph = Graph { order, rank, predecessors, loops: Vec::new(), innermost: vec![None; count] };
        graph.loops = (0..count).map(|header| graph.find_loop(header, roots)).collect();
        for (header, the_loop) in graph.loops.iter().enumerate().filter_map(|(header, it)| Some((header, it.as_ref()?)))
        {
            if the_loop.is_natural
                && the_loop.blocks.ones().all(|block| block == header || graph.loops[block].is_none())
            {
                for block in the_loop.blocks.ones() {
                    graph.innermost[block] = Some(header);
                }
            }
        }
        graph
    }

    fn find_loop(&self, header: usize, roots: &[usize]) -> Option<CheckedLoop> {
        let mut pending: Vec<usize> =
            self.predecessors[header].iter().copied().filter(|&from| self.goes_back(from, header)).collect();
        if pending.is_empty() {
            return None;
        }
        let mut blocks = FixedBitSet::with_capacity(self.rank.len());
        blocks.insert(header);
        while let Some(block) = pending.pop() {
            if !blocks.put(block) {
                pending.extend(&self.predecessors[block]);
            }
        }
        Some(CheckedLoop { is_natural: roots.iter().all(|&root| root == header || !blocks.contains(root)), blocks })
    }

    /// The last block that every way to `to` passes, if there is one, and the blocks that may run after it on such a way.
    pub fn gateway(&self, to: usize, roots: &[usize]) -> (Option<usize>, Vec<usize>) {
        let mut between = Vec::new();
        let mut seen = BTreeSet::from([to]);
        let mut pending = BTreeSet::from([self.rank[to]]);
        let mut has_other_way_in = false;
        while let Some(rank) = pending.pop_last() {
            let at = self.order[rank];
            if pending.is_empty() && rank < self.rank[to] && !has_other_way_in {
                return (Some(at), between);
            }
            between.push(at);
            has_other_way_in |= roots.contains(&at);
            pending
                .extend(self.predecessors[at].iter().filter(|&&from| seen.insert(from)).map(|&from| self.rank[from]));
        }
        (None, between)
    }

    pub fn goes_back(&self, from: usize, to: usize) -> bool {
        self.rank[to] <= self.rank[from]
    }

    pub fn is_header(&self, block: usize) -> bool {
        self.loops[block].is_some()
    }

    /// Whether the block lies in the loop of this header.
    pub fn contains(&self, header: usize, block: usize) -> bool {
        self.loops[header].as_ref().is_some_and(|it| it.blocks.contains(block))
    }
}
