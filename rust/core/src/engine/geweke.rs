//! Geweke's test that a sampler leaves the joint law of latent variables and data unchanged.

use super::{Path, Purpose, Seed, Watch};

const FALSE_ALARM: f64 = 1e-6;

/// Asserts that draws from the model, and draws that then took `steps` steps, have one law.
///
/// `joint` draws latent variables and data. `step` sweeps, and draws new data given the new latent
/// variables. `read` gives numbers that do not depend on how clusters are numbered. Each repeat
/// starts afresh, so a right sampler fails for one number less than once in 10⁶ seeds.
pub fn assert_invariant<J, const N: usize>(
    (repeats, steps): (usize, usize),
    joint: impl Fn(&mut Path) -> J,
    step: impl Fn(&mut J, &mut Path),
    read: impl Fn(&J) -> [f64; N],
) {
    let watch = Watch::default();
    let mut path =
        Path { slot: 0, rng: Seed::new([7; 32]).stream(Purpose::Sweep, 0), watch: &watch };
    let mut readings = Vec::new();
    for (sign, steps) in [(1, 0), (-1, steps)] {
        for _ in 0..repeats {
            let mut pair = joint(&mut path);
            (0..steps).for_each(|_| step(&mut pair, &mut path));
            readings.push((read(&pair), sign));
        }
    }
    let limit = ((2.0 / FALSE_ALARM).ln() / repeats as f64).sqrt();
    for number in 0..N {
        assert!(readings.iter().all(|each| !each.0[number].is_nan()), "number {number} is NaN");
        readings.sort_by(|a, b| a.0[number].total_cmp(&b.0[number]));
        let (mut lead, mut widest) = (0_i32, 0);
        for ties in readings.chunk_by(|a, b| a.0[number] == b.0[number]) {
            lead += ties.iter().map(|each| each.1).sum::<i32>();
            widest = widest.max(lead.abs());
        }
        let distance = f64::from(widest) / repeats as f64;
        assert!(distance <= limit, "number {number} moved by {distance}; the limit is {limit}");
    }
}
