//! A second name for a value that is quicker to look up: an object's address, or a string's view.

#[derive(Default)]
pub struct Aliases<T> {
    /// What aliases 1 and up stand for.
    values: Vec<T>,
}

impl<T: Copy + Default> Aliases<T> {
    /// Past this, looking an alias up is no quicker than looking up what it names.
    const MOST: usize = 4096;

    /// Whether aliases are worth keeping, now that they name this many values.
    pub fn repeat(&self, distinct: usize) -> bool {
        self.values.len() <= (4 * distinct + 64).min(Self::MOST)
    }

    /// Takes in the aliases that are new among `numbers`, which run up to `highest` in the order
    /// they were first met. `read` is told where each first occurs, and writes its value.
    pub fn learn<E>(
        &mut self,
        numbers: &[u32],
        highest: usize,
        read: impl FnOnce(&[usize], &mut [T]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (known, mut firsts) = (self.values.len(), Vec::new());
        if highest == known {
            return Ok(());
        }
        for (index, &number) in numbers.iter().enumerate() {
            firsts.extend((number as usize > known + firsts.len()).then_some(index));
        }
        self.values.resize(highest, T::default());
        read(&firsts, &mut self.values[known..])
    }

    #[inline]
    pub fn resolve(&self, numbers: &[u32], out: &mut [T]) {
        out.iter_mut().zip(numbers).for_each(|(value, &number)| *value = self.values[number as usize - 1]);
    }
}

impl Aliases<u32> {
    #[inline]
    pub fn resolve_in_place(&self, numbers: &mut [u32]) {
        // With one alias for each label, both are numbered alike.
        if self.values.len() > 32 || !self.values.iter().copied().eq(1..=self.values.len() as u32) {
            let values = self.values.as_slice();
            numbers.iter_mut().for_each(|number| *number = values[*number as usize - 1]);
        }
    }
}
