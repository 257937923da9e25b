//! How much probability a density's peaks hold.

/// Stores at each peak of `density` its mass above the dip that parts it from a higher peak.
///
/// Each point stands for its one of the `widths`. The highest peak gets infinity, and points that
/// are not peaks zero. An end can be a peak.
pub fn peak_masses(density: &[f64], widths: &[f64], out: &mut [f64]) {
    let count = density.len();
    for (at, (&height, out)) in density.iter().zip(out).enumerate() {
        *out = 0.0;
        if (at > 0 && density[at - 1] >= height) || (at + 1 < count && density[at + 1] > height) {
            continue;
        }
        let left = (0..at).rfind(|&other| density[other] >= height).map(|end| &density[end..at]);
        let right = (at..count).find(|&other| density[other] > height).map(|end| &density[at..end]);
        let lowest = |way: &[f64]| way.iter().copied().fold(height, f64::min);
        let Some(dip) = left.into_iter().chain(right).map(lowest).reduce(f64::max) else {
            *out = f64::INFINITY;
            continue;
        };
        let above = |&other: &usize| density[other] > dip;
        let hill = (0..at).rev().take_while(above).chain((at..count).take_while(above));
        *out = hill.map(|other| (density[other] - dip) * widths[other]).sum();
    }
}
