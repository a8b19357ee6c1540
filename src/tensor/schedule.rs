//! The order in which a tensor graph's operations run.

use super::graph::{NodeId, TensorGraph};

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
        let mut classes: Vec<Class> = self.steps.iter().map(|_| Class::default()).collect();
        let (mut waits, mut starts) = (vec![0u32; self.len()], vec![0u32; self.len() + 1]);
        let computed = |id: NodeId| self.operands(id).iter().filter(|&&own| self.depth(own) > 0);
        let class_of = |id: NodeId| self.class(id).unwrap_or_default() as usize;
        let ids = || (0..self.len() as NodeId).filter(|&id| self.depth(id) > 0);
        for id in ids() {
            let (class, at) = (&mut classes[class_of(id)], id as usize);
            waits[at] = computed(id).inspect(|&&operand| starts[operand as usize] += 1).count() as u32;
            (class.depths, class.count) = (class.depths + f64::from(self.depth(id)), class.count + 1.);
            if waits[at] == 0 {
                class.ready.push(id);
            }
        }
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut readers = vec![0; starts[self.len()] as usize];
        for (id, &operand) in ids().rev().flat_map(|id| computed(id).map(move |operand| (id, operand))) {
            starts[operand as usize] -= 1;
            readers[starts[operand as usize] as usize] = id;
        }
        let (mut order, mut rounds): (Vec<usize>, _) =
            ((0..classes.len()).filter(|&at| classes[at].count > 0.).collect(), Vec::new());
        order.sort_by(|&a, &b| {
            (classes[a].depths / classes[a].count).total_cmp(&(classes[b].depths / classes[b].count))
        });
        while let Some(&next) = order.iter().find(|&&class| !classes[class].ready.is_empty()) {
            let round = std::mem::take(&mut classes[next].ready);
            let readers_of = |&id: &NodeId| &readers[starts[id as usize] as usize..starts[id as usize + 1] as usize];
            for &reader in round.iter().flat_map(readers_of) {
                waits[reader as usize] -= 1;
                if waits[reader as usize] == 0 {
                    classes[class_of(reader)].ready.push(reader);
                }
            }
            rounds.push(round);
        }
        rounds
    }
}
