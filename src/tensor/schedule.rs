//! The order in which a tensor graph's operations run.

use super::graph::{NodeId, TensorGraph};
use hashbrown::HashMap;

/// The nodes of one operation.
#[derive(Default)]
struct Class {
    ready: Vec<NodeId>,
    depths: f64,
    count: f64,
}

impl TensorGraph {
    /// Lists of nodes of one operation, each after those that it reads. Of the operations that can run, the one whose
    /// nodes are shallowest on average goes first, so that the others wait and gather more nodes.
    pub(super) fn schedule(&self) -> Vec<Vec<NodeId>> {
        let (mut numbers, mut classes) = (HashMap::new(), Vec::<Class>::new());
        let (mut class_of, mut waits, mut starts) =
            (vec![0; self.nodes.len()], vec![0u32; self.nodes.len()], vec![0; self.nodes.len() + 1]);
        let computed =
            |id: NodeId| self.nodes[id as usize].operands.iter().filter(|&&own| self.nodes[own as usize].depth > 0);
        let ids = || (0..self.nodes.len() as NodeId).filter(|&id| self.nodes[id as usize].depth > 0);
        for id in ids() {
            let (node, at) = (&self.nodes[id as usize], id as usize);
            class_of[at] = *numbers.entry(&node.operation).or_insert(classes.len());
            classes.resize_with(numbers.len(), Class::default);
            waits[at] = computed(id).inspect(|&&operand| starts[operand as usize] += 1).count() as u32;
            let class = &mut classes[class_of[at]];
            (class.depths, class.count) = (class.depths + f64::from(node.depth), class.count + 1.);
            class.ready.extend((waits[at] == 0).then_some(id));
        }
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut readers = vec![0; starts[self.nodes.len()]];
        for (id, &operand) in ids().rev().flat_map(|id| computed(id).map(move |operand| (id, operand))) {
            starts[operand as usize] -= 1;
            readers[starts[operand as usize]] = id;
        }
        let (mut order, mut rounds): (Vec<usize>, _) = ((0..classes.len()).collect(), Vec::new());
        order.sort_by(|&a, &b| {
            (classes[a].depths / classes[a].count).total_cmp(&(classes[b].depths / classes[b].count))
        });
        while let Some(&next) = order.iter().find(|&&class| !classes[class].ready.is_empty()) {
            let round = std::mem::take(&mut classes[next].ready);
            for &reader in round.iter().flat_map(|&id| &readers[starts[id as usize]..starts[id as usize + 1]]) {
                waits[reader as usize] -= 1;
                classes[class_of[reader as usize]].ready.extend((waits[reader as usize] == 0).then_some(reader));
            }
            rounds.push(round);
        }
        rounds
    }
}
