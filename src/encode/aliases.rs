//! A second name for a label that is quicker to look up: an object's address, or a string's view.

#[derive(Default)]
pub struct Aliases {
    /// The code of aliases 1 and up.
    codes: Vec<u32>,
}

impl Aliases {
    /// Past this, looking an alias up is no quicker than looking up what it names.
    const MOST: usize = 4096;

    /// Whether aliases are worth keeping, now that they name this many labels.
    pub fn repeat(&self, labels: usize) -> bool {
        self.codes.len() <= (4 * labels + 64).min(Self::MOST)
    }

    /// Replaces aliases, numbered up to `highest` as they were first met, by codes. `learn` is told
    /// where each new one first occurs, and writes its code.
    pub fn resolve<E>(
        &mut self,
        numbers: &mut [u32],
        highest: usize,
        learn: impl FnOnce(&[usize], &mut [u32]) -> Result<(), E>,
    ) -> Result<(), E> {
        let known = self.codes.len();
        if highest > known {
            let mut firsts = Vec::new();
            for (index, &number) in numbers.iter().enumerate() {
                firsts.extend((number as usize > known + firsts.len()).then_some(index));
            }
            self.codes.resize(highest, 0);
            learn(&firsts, &mut self.codes[known..])?;
        }
        let codes = self.codes.as_slice();
        numbers.iter_mut().for_each(|number| *number = codes[*number as usize - 1]);
        Ok(())
    }
}
