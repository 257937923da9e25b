//! Tilted positive stable variates, as logarithms, since they span hundreds of decades.

use std::f64::consts::PI;

use super::random;
use crate::engine::Stream;

/// ln T, where T has a density proportional to t^−`power` times the stable one, for `power` ≥ 0.
///
/// This is Devroye's (2009) method on Zolotarev's integral.
pub fn log_tilted(index: f64, power: f64, rng: &mut Stream) -> f64 {
    let rest = 1.0 - index;
    let log_sinc =
        |z: f64| if z < 0.01 { -z * z / 6.0 * (1.0 + z * z / 30.0) } else { (z.sin() / z).ln() };
    let precision = power * rest;
    let log_height = loop {
        let (angle, envelope) = if precision < 0.2 {
            (PI * random::uniform(rng), 0.0)
        } else {
            let score = random::normal(rng).abs();
            (score / precision.sqrt(), -score * score / 2.0)
        };
        let drop =
            log_sinc(angle) - index * log_sinc(index * angle) - rest * log_sinc(rest * angle);
        if angle < PI && random::exponential(rng) >= envelope - drop * power / index {
            break drop - index * index.ln() - rest * rest.ln();
        }
    };
    -(log_height + rest * random::log_gamma(1.0 + precision / index, rng)) / index
}

/// The logarithm of a variate whose Laplace transform is exp(−mass·((1 + s)^`index` − 1)).
///
/// It is rejected from the [`log_tilted`] law that touches its own tilt at its mean. The share
/// accepted is about √`index` or more.
pub fn log_tempered(index: f64, log_mass: f64, rng: &mut Stream) -> f64 {
    let mean = index * log_mass.exp();
    if mean < f64::MIN_POSITIVE {
        return log_mass / index;
    }
    loop {
        let log = log_mass / index + log_tilted(index, mean, rng);
        let excess = log - mean.ln();
        if random::exponential(rng) >= mean * (excess.exp_m1() - excess) {
            return log;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    /// Five standard errors on each of twelve means: a false alarm once in 100,000 seeds.
    #[test]
    fn a_tempered_variate_has_its_laplace_transform() {
        let mut rng = Stream::seed_from_u64(0);
        for index in [0.02, 0.5, 0.95] {
            for mass in [0.05, 1.0, 30.0, 1e4_f64] {
                let transform = |s: f64| (-mass * ((1.0 + s).powf(index) - 1.0)).exp();
                let s = 1.0 / (mass * index);
                let draws = (0..20_000).map(|_| log_tempered(index, mass.ln(), &mut rng).exp());
                let mean = draws.map(|x| (-s * x).exp()).sum::<f64>() / 20_000.0;
                let error = ((transform(2.0 * s) - transform(s).powi(2)) / 20_000.0).sqrt();
                assert!((mean - transform(s)).abs() < 5.0 * error, "{index} {mass}");
            }
        }
    }
}
