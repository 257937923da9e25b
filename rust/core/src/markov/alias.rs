//! Walker's alias tables, which draw from any row in constant time.

use std::hint::select_unpredictable;

use rand::Rng;

use super::Sparse;
use crate::engine::Stream;

#[derive(Clone, Copy)]
struct Slot {
    /// The slot gives `own` with chance `threshold` / 2³², and otherwise `own ^ flip`. A choice
    /// between two fields would compile to a second load that waits for the first.
    threshold: u32,
    own: u32,
    flip: u32,
}

pub struct Alias {
    starts: Vec<usize>,
    slots: Vec<Slot>,
    /// The length of the rows if they share one, which saves each step a dependent load.
    width: Option<usize>,
}

impl Alias {
    /// Each row must sum to one.
    pub fn new(rows: &Sparse) -> Self {
        let mut slots: Vec<_> =
            rows.columns.iter().map(|&own| Slot { threshold: 0, own, flip: 0 }).collect();
        let (mut loads, mut light, mut heavy) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..rows.rows() {
            let slots = &mut slots[rows.range(row)];
            loads.clear();
            loads.extend(rows.row(row).1.iter().map(|chance| chance * slots.len() as f64));
            light.clear();
            heavy.clear();
            for (index, &load) in loads.iter().enumerate() {
                if load < 1.0 { light.push(index) } else { heavy.push(index) }
            }
            while let (Some(short), Some(&tall)) = (light.pop(), heavy.last()) {
                slots[short].threshold = (loads[short] * 4_294_967_296.0) as u32;
                slots[short].flip = slots[short].own ^ slots[tall].own;
                loads[tall] -= 1.0 - loads[short];
                if loads[tall] < 1.0 {
                    light.extend(heavy.pop());
                }
            }
        }
        let first = rows.range(0).len();
        let even = rows.starts.windows(2).all(|ends| ends[1] - ends[0] == first);
        Self { starts: rows.starts.clone(), slots, width: even.then_some(first) }
    }

    #[inline(always)]
    pub fn draw(&self, row: usize, rng: &mut Stream) -> u32 {
        let (start, width) = match self.width {
            Some(width) => (row * width, width),
            None => (self.starts[row], self.starts[row + 1] - self.starts[row]),
        };
        let position = u128::from(rng.next_u64()) * width as u128;
        let slot = self.slots[start + (position >> 64) as usize];
        slot.own ^ select_unpredictable(((position >> 32) as u32) < slot.threshold, 0, slot.flip)
    }
}
