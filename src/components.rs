//! Strongly connected components, without recursion.

/// The components reachable from `roots`, each after all that it depends on. Nodes are numbered below `size`.
pub fn components<I: Iterator<Item = u32>>(
    size: usize,
    roots: impl IntoIterator<Item = u32>,
    successors: impl Fn(u32) -> I,
    mut found: impl FnMut(&[u32]),
) {
    const UNSEEN: u32 = u32::MAX;
    const DONE: u32 = u32::MAX - 1;
    // Gabow's method: `open` holds unfinished nodes, and `starts` where each possible component begins in it.
    let (mut position, mut open, mut starts) = (vec![UNSEEN; size], Vec::new(), Vec::new());
    let mut path: Vec<(u32, I)> = Vec::new();
    for root in roots {
        let mut next = Some(root);
        loop {
            match next.map(|node| (node, position[node as usize])) {
                Some((node, UNSEEN)) => {
                    position[node as usize] = open.len() as u32;
                    starts.push(open.len() as u32);
                    open.push(node);
                    path.push((node, successors(node)));
                }
                Some((_, at)) => while starts.pop_if(|start| *start > at).is_some() {},
                None => {
                    let Some((node, _)) = path.pop() else { break };
                    if let Some(start) = starts.pop_if(|start| *start == position[node as usize]) {
                        found(&open[start as usize..]);
                        open.drain(start as usize..).for_each(|member| position[member as usize] = DONE);
                    }
                }
            }
            next = path.last_mut().and_then(|(_, rest)| rest.next());
        }
    }
}
