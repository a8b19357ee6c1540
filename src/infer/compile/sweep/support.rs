//! Which true atoms of a cycle follow from which. Atoms are bits of one word, and two states merge by `or`.

/// How the words of a state hold that relation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Support {
    /// Every rule has at most one atom of its cycle. A word for each atom holds the atoms that it follows from, and
    /// `derived` those that follow from none.
    Rows,
    /// For any rules. A word for each set of atoms holds the others that follow from that set.
    Closure,
}

pub fn bits(mask: u16) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

impl Support {
    /// The words that it takes for this many atoms, unless they are too many.
    pub fn words(self, atoms: u32) -> Option<usize> {
        match self {
            Support::Rows => (atoms <= u16::BITS).then_some(atoms as usize),
            Support::Closure => (atoms <= 8).then(|| 1 << atoms),
        }
    }

    /// `head` follows from all of `via` together.
    #[inline]
    pub fn add(self, head: u16, via: u16, derived: &mut u16, words: &mut [u16]) {
        if self == Support::Closure {
            words.iter_mut().zip(0..).filter(|(_, set)| set & via == via).for_each(|(word, set)| *word |= head & !set);
            self.close(derived, words);
        } else if via & !*derived == 0 {
            *derived |= head;
            spread(derived, words);
        } else if *derived & head == 0 {
            let sources = via | words[via.trailing_zeros() as usize];
            for (at, row) in words.iter_mut().enumerate().filter(|(at, row)| (**row | 1 << at) & head != 0) {
                *row |= sources & !(1 << at);
            }
        }
    }

    /// Adds what follows by several steps.
    #[inline]
    pub fn close(self, derived: &mut u16, words: &mut [u16]) {
        if self == Support::Closure {
            // Larger sets come later, and are closed first.
            return (0..words.len()).rev().for_each(|set| words[set] |= words[set | usize::from(words[set])]);
        }
        for middle in bits(words.iter().fold(0, |all, row| all | row)) {
            let sources = words[middle];
            words.iter_mut().for_each(|row| *row |= sources & (*row >> middle & 1).wrapping_neg());
        }
        words.iter_mut().enumerate().for_each(|(at, row)| *row &= !(1 << at));
        spread(derived, words);
    }

    /// Forgets a true atom that is not yet derived. False if it follows from nothing that is left. Otherwise it will
    /// be derived, since all that is left must be.
    #[inline]
    pub fn release(self, atom: usize, words: &mut [u16]) -> bool {
        let (bit, all) = (1 << atom, words.len() - 1);
        let follows = if self == Support::Rows {
            std::mem::take(&mut words[atom]) != 0
        } else {
            words[all ^ bit] & bit as u16 != 0
        };
        for at in 0..words.len() {
            words[at] = words[if self == Support::Rows { at } else { at & !bit }] & !(bit as u16);
        }
        follows
    }
}

/// Derives every atom that follows from a derived one. A derived atom needs no row.
#[inline]
fn spread(derived: &mut u16, rows: &mut [u16]) {
    let before = *derived;
    for (at, row) in rows.iter_mut().enumerate() {
        if (*row | 1 << at) & before != 0 {
            (*derived, *row) = (*derived | 1 << at, 0);
        }
    }
}
