//! Orders for the steps. Any order gives the right answer; a good one keeps the frontier small.

use super::Steps;
use hashbrown::HashSet;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// No table over this many neighbours could be filled, so elimination gives up there.
const WIDEST_BAG: usize = 32;

#[derive(Clone, Copy)]
pub enum Move {
    /// Starts a table, on top of the others.
    Open,
    /// Applies a step to the top table.
    Step(u32),
    /// Merges the top two tables.
    Join,
}

pub struct Schedule(pub Vec<Move>);

impl Schedule {
    /// Causes before effects, so that outside cycles nothing is guessed and only states that can arise are met.
    pub fn by_level(steps: &Steps) -> Schedule {
        Greedy::new(steps, true).run()
    }

    /// One table, with no regard for the direction of rules.
    pub fn narrow(steps: &Steps) -> Schedule {
        Greedy::new(steps, false).run()
    }

    /// Along a tree decomposition, from eliminating the vertex that adds the fewest edges.
    pub fn tree(steps: &Steps) -> Option<Schedule> {
        let (order, bags) = eliminate(steps)?;
        let mut position = vec![0; steps.uses.len()];
        order.iter().enumerate().for_each(|(at, &vertex)| position[vertex as usize] = at);
        let first_of = |vertices: &mut dyn Iterator<Item = u32>| {
            vertices.map(|vertex| position[vertex as usize]).min().unwrap_or(order.len())
        };
        let (mut own, mut children) = (vec![Vec::new(); order.len() + 1], vec![Vec::new(); order.len() + 1]);
        for (step, number) in steps.steps.iter().zip(0..) {
            own[first_of(&mut step.vertices.iter().map(|mention| mention.vertex))].push(Move::Step(number));
        }
        for (at, bag) in bags.iter().enumerate().filter(|(at, _)| !steps.uses[order[*at] as usize].is_empty()) {
            children[first_of(&mut bag.iter().copied())].push(at);
        }
        // Joining the narrow tables first keeps the products small.
        children.iter_mut().for_each(|children| children.sort_by_key(|&child| Reverse(bags[child].len())));
        let (mut moves, mut path) = (vec![Move::Open], vec![(order.len(), 0)]);
        while let Some((bucket, visited)) = path.pop() {
            moves.extend((visited > 1).then_some(Move::Join));
            match children[bucket].pop() {
                Some(child) => {
                    moves.extend((visited > 0).then_some(Move::Open));
                    path.extend([(bucket, visited + 1), (child, 0)]);
                }
                None => moves.append(&mut own[bucket]),
            }
        }
        Some(Schedule(moves))
    }

    /// The variables in the order that the steps meet them.
    pub fn variable_order(&self, steps: &Steps) -> Vec<u32> {
        let numbers =
            self.0.iter().filter_map(|&each| if let Move::Step(number) = each { Some(number as usize) } else { None });
        let met = numbers.flat_map(|number| {
            steps.steps[number].vertices.iter().map(|mention| mention.vertex).chain(steps.steps[number].pivot)
        });
        let mut is_met = vec![false; steps.variables as usize];
        met.chain(0..steps.variables)
            .filter(|&vertex| vertex < steps.variables && !std::mem::replace(&mut is_met[vertex as usize], true))
            .collect()
    }
}

/// The order of elimination, and each vertex's neighbours when it went.
fn eliminate(steps: &Steps) -> Option<(Vec<u32>, Vec<Vec<u32>>)> {
    let mut neighbours: Vec<HashSet<u32>> = vec![HashSet::new(); steps.uses.len()];
    let connect = |neighbours: &mut [HashSet<u32>], clique: &[u32]| {
        clique.iter().for_each(|&a| neighbours[a as usize].extend(clique.iter().filter(|&&b| b != a)));
    };
    for step in &steps.steps {
        let clique: Vec<u32> = step.vertices.iter().map(|mention| mention.vertex).collect();
        connect(&mut neighbours, (clique.len() <= WIDEST_BAG).then_some(&clique)?);
    }
    let score = |neighbours: &[HashSet<u32>], vertex: u32| {
        let own = &neighbours[vertex as usize];
        let missing = |&a: &u32| own.iter().filter(|&&b| a < b && !neighbours[a as usize].contains(&b)).count();
        Reverse((if own.len() > WIDEST_BAG { usize::MAX } else { own.iter().map(missing).sum() }, own.len(), vertex))
    };
    let mut scores: Vec<_> = (0..neighbours.len() as u32).map(|vertex| Some(score(&neighbours, vertex))).collect();
    let mut queue: BinaryHeap<_> = scores.iter().flatten().copied().collect();
    let (mut order, mut bags) = (Vec::new(), Vec::new());
    while let Some(entry @ Reverse((_, degree, vertex))) = queue.pop() {
        if scores[vertex as usize].take_if(|score| *score == entry).is_none() {
            continue;
        }
        let bag: Vec<u32> = (degree <= WIDEST_BAG).then(|| neighbours[vertex as usize].drain().collect())?;
        bag.iter().for_each(|&other| _ = neighbours[other as usize].remove(&vertex));
        connect(&mut neighbours, &bag);
        queue.extend(bag.iter().map(|&other| *scores[other as usize].insert(score(&neighbours, other))));
        order.push(vertex);
        bags.push(bag);
    }
    Some((order, bags))
}

/// Takes next the step that widens the frontier least.
struct Greedy<'a> {
    steps: &'a Steps,
    follows_levels: bool,
    /// For each step, how far it is from one end of the formula.
    distances: Vec<u32>,
    /// For each vertex, the steps still to come that mention it, and that define it.
    uses: Vec<usize>,
    definitions: Vec<u32>,
}

type Rank = Reverse<(bool, u32, bool, i32, u32, u32)>;

impl<'a> Greedy<'a> {
    fn new(steps: &'a Steps, follows_levels: bool) -> Self {
        let far_end = |distances: &[u32]| (0..distances.len()).max_by_key(|&step| distances[step]).unwrap_or(0);
        let distances = distances_from(steps, far_end(&distances_from(steps, far_end(&distances_from(steps, 0)))));
        Greedy {
            steps,
            follows_levels,
            distances,
            uses: steps.uses.iter().map(|uses| uses.len()).collect(),
            definitions: steps.definitions.clone(),
        }
    }

    fn rank(&self, number: u32) -> Rank {
        let step = &self.steps.steps[number as usize];
        let (mut waits, mut is_apart, mut growth) = (false, true, 0);
        for mention in &step.vertices {
            let vertex = mention.vertex as usize;
            let is_live = self.uses[vertex] < self.steps.uses[vertex].len();
            waits |= self.follows_levels && !mention.defines && self.definitions[vertex] > 0;
            is_apart &= !is_live;
            growth += i32::from(self.uses[vertex] > 1) - i32::from(is_live);
        }
        let level = if self.follows_levels { step.level } else { 0 };
        Reverse((waits, level, is_apart, if is_apart { 0 } else { growth }, self.distances[number as usize], number))
    }

    fn run(mut self) -> Schedule {
        let steps = self.steps;
        let mut ranks: Vec<Option<Rank>> =
            (0..steps.steps.len() as u32).map(|number| Some(self.rank(number))).collect();
        let mut queue: BinaryHeap<Rank> = ranks.iter().flatten().copied().collect();
        let mut moves = vec![Move::Open];
        while let Some(entry @ Reverse((.., number))) = queue.pop() {
            if ranks[number as usize].take_if(|rank| *rank == entry).is_none() {
                continue;
            }
            moves.push(Move::Step(number));
            for mention in &steps.steps[number as usize].vertices {
                let vertex = mention.vertex as usize;
                self.uses[vertex] -= 1;
                self.definitions[vertex] -= u32::from(mention.defines);
                let is_closed = mention.defines && self.definitions[vertex] == 0;
                if is_closed || self.uses[vertex] == 1 || self.uses[vertex] + 1 == steps.uses[vertex].len() {
                    for &other in &steps.uses[vertex] {
                        if let Some(rank) = &mut ranks[other as usize] {
                            *rank = self.rank(other);
                            queue.push(*rank);
                        }
                    }
                }
            }
        }
        Schedule(moves)
    }
}

fn distances_from(steps: &Steps, start: usize) -> Vec<u32> {
    let (mut distances, mut is_crossed) = (vec![0; steps.steps.len()], vec![false; steps.uses.len()]);
    let mut queue = std::collections::VecDeque::from([start]);
    distances[start] = 1;
    while let Some(step) = queue.pop_front() {
        for vertex in steps.steps[step].vertices.iter().map(|mention| mention.vertex as usize) {
            if std::mem::replace(&mut is_crossed[vertex], true) {
                continue;
            }
            for next in steps.uses[vertex].iter().map(|&next| next as usize) {
                if distances[next] == 0 {
                    distances[next] = distances[step] + 1;
                    queue.push_back(next);
                }
            }
        }
    }
    distances
}
