//! A set of small numbers.

/// A set of numbers below a bound. Operands must have one bound. Equal sets have the same form.
///
/// A pool or a label that serves one team of a thousand would otherwise cost as much as all of them together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Bits {
    /// A bit for each number.
    Dense(Vec<u64>),
    /// The members, ascending, if they are fewer than the words that the bits would take.
    Sparse { members: Vec<u32>, words: usize },
}

impl Bits {
    pub fn from_fn(bound: usize, mut member: impl FnMut(usize) -> bool) -> Self {
        let word =
            |start: usize| (start..bound.min(start + 64)).fold(0, |word, i| word | u64::from(member(i)) << (i % 64));
        Self::from_words((0..bound).step_by(64).map(word).collect())
    }

    /// The union of lists that share no number.
    pub fn from_lists(bound: usize, lists: &[&[u32]]) -> Self {
        let words = bound.div_ceil(64);
        if lists.iter().map(|list| list.len()).sum::<usize>() >= words {
            return Self::Dense(set(vec![0; words], lists.iter().copied().flatten()));
        }
        let mut members = lists.concat();
        members.sort();
        Self::Sparse { members, words }
    }

    fn from_words(words: Vec<u64>) -> Self {
        let (count, length) = (words.iter().map(|word| word.count_ones() as usize).sum::<usize>(), words.len());
        match Self::Dense(words) {
            few if count < length => Self::Sparse { members: few.iter().map(|it| it as u32).collect(), words: length },
            many => many,
        }
    }

    pub fn contains(&self, index: usize) -> bool {
        match self {
            Self::Dense(words) => words[index / 64] >> (index % 64) & 1 == 1,
            Self::Sparse { members, .. } => members.binary_search(&(index as u32)).is_ok(),
        }
    }

    /// The members that pass a test.
    pub fn filter(&self, mut passes: impl FnMut(usize) -> bool) -> Self {
        match self {
            Self::Dense(words) => {
                let mut words = words.clone();
                self.iter().filter(|it| !passes(*it)).for_each(|it| words[it / 64] &= !(1 << (it % 64)));
                Self::from_words(words)
            }
            Self::Sparse { members, words } => Self::Sparse {
                members: members.iter().copied().filter(|it| passes(*it as usize)).collect(),
                words: *words,
            },
        }
    }

    pub fn and(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Dense(a), Self::Dense(b)) => Self::from_words(a.iter().zip(b).map(|(a, b)| a & b).collect()),
            (few @ Self::Sparse { .. }, any) | (any, few) => few.filter(|it| any.contains(it)),
        }
    }

    pub fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Dense(a), Self::Dense(b)) => Self::Dense(a.iter().zip(b).map(|(a, b)| a | b).collect()),
            (Self::Dense(words), Self::Sparse { members, .. }) | (Self::Sparse { members, .. }, Self::Dense(words)) => {
                Self::Dense(set(words.clone(), members))
            }
            (Self::Sparse { members, words }, _) => {
                let more: Vec<_> = other.iter().filter(|it| !self.contains(*it)).map(|it| it as u32).collect();
                Self::from_lists(words * 64, &[members, &more])
            }
        }
    }

    pub fn without(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Dense(a), Self::Dense(b)) => Self::from_words(a.iter().zip(b).map(|(a, b)| a & !b).collect()),
            (Self::Dense(words), _) => {
                let mut words = words.clone();
                other.iter().for_each(|it| words[it / 64] &= !(1 << (it % 64)));
                Self::from_words(words)
            }
            _ => self.filter(|it| !other.contains(it)),
        }
    }

    pub fn intersects(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Dense(a), Self::Dense(b)) => a.iter().zip(b).any(|(a, b)| a & b != 0),
            (few @ Self::Sparse { .. }, any) | (any, few) => few.iter().any(|it| any.contains(it)),
        }
    }

    /// The members, ascending.
    pub fn iter(&self) -> Members<'_> {
        let (words, listed) = match self {
            Self::Dense(words) => (&words[..], &[][..]),
            Self::Sparse { members, .. } => (&[][..], &members[..]),
        };
        Members { word: 0, start: 0, words: words.iter().enumerate(), listed: listed.iter() }
    }
}

fn set<'m>(mut words: Vec<u64>, members: impl IntoIterator<Item = &'m u32>) -> Vec<u64> {
    members.into_iter().for_each(|member| words[*member as usize / 64] |= 1 << (member % 64));
    words
}

#[derive(Clone)]
pub(crate) struct Members<'b> {
    /// What is left of the word that begins at `start`.
    word: u64,
    start: usize,
    words: std::iter::Enumerate<std::slice::Iter<'b, u64>>,
    listed: std::slice::Iter<'b, u32>,
}

impl Iterator for Members<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.word == 0 {
            let Some((index, word)) = self.words.next() else { return self.listed.next().map(|it| *it as usize) };
            (self.start, self.word) = (index * 64, *word);
        }
        let member = self.start + self.word.trailing_zeros() as usize;
        self.word &= self.word - 1;
        Some(member)
    }
}
