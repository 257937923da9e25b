//! How often Pólya's urn of two colours gives the first: a beta-binomial count.

use super::random;
use crate::Result;
use crate::engine::Path;

/// The hits in a whole number of `draws` from an urn of `hits` and `misses`, by the quickest way.
#[inline]
pub fn count([hits, misses]: [f64; 2], draws: f64, path: &mut Path) -> Result<f64> {
    let rng = &mut path.rng;
    if hits == 1.0 && draws < 32.0 * misses {
        // With one ball, the count is at least one with chance draws / (draws + misses), and given
        // that, the rest of it has the same law for one draw fewer.
        let mut left = draws;
        while random::uniform(rng) * (left + misses) < left {
            left -= 1.0;
        }
        Ok(draws - left)
    } else if draws * hits <= 4.0 * misses {
        walk([hits, misses], draws, random::exponential(rng), path)
    } else {
        Ok(random::binomial(draws, random::beta(hits, misses, rng).0, rng))
    }
}

/// The same count, with the urn reinforced draw by draw. It takes time for each hit alone.
///
/// Between hits their chance only falls, so a geometric skip at its present value is thinned.
/// `wait` is the standard exponential that decides the first skip.
#[inline]
pub fn walk(urn: [f64; 2], draws: f64, mut wait: f64, path: &mut Path) -> Result<f64> {
    let ([mut hits, mut misses], mut left, mut count) = (urn, draws, 0.0);
    // The odds bound the logarithm below, and spare most calls of it.
    while wait * misses < left * hits {
        path.watch.check()?;
        let skip = (wait / (hits / misses).ln_1p()).floor();
        if skip >= left {
            break;
        }
        let total = hits + misses;
        let hit = f64::from(random::uniform(&mut path.rng) * (total + skip) < total);
        (hits, misses) = (hits + hit, misses + (skip + 1.0 - hit));
        (left, count) = (left - skip - 1.0, count + hit);
        wait = random::exponential(&mut path.rng);
    }
    Ok(count)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::engine::{Stream, Watch};

    /// Five standard errors on each of 30 chances: a false alarm once in 50,000 seeds.
    #[test]
    fn every_route_gives_the_beta_binomial_law() {
        const REPEATS: usize = 20_000;
        let mut path = Path { slot: 0, rng: Stream::seed_from_u64(0), watch: &Watch::default() };
        for (a, b, n) in
            [(1.0, 7.5, 20), (0.3, 9.0, 40), (2.5, 0.7, 3), (1.0, 1.0, 30), (0.01, 0.1, 2)]
        {
            let n = f64::from(n);
            let mut chance: f64 =
                (0..n as u32).map(|i| (b + f64::from(i)) / (a + b + f64::from(i))).product();
            let mut both = |_| {
                let wait = random::exponential(&mut path.rng);
                [count([a, b], n, &mut path).unwrap(), walk([a, b], n, wait, &mut path).unwrap()]
            };
            let counts: Vec<_> = (0..REPEATS).map(&mut both).collect();
            for k in [0.0, 1.0, 2.0] {
                for route in 0..2 {
                    let seen = counts.iter().filter(|each| each[route] == k).count() as f64;
                    let error = (chance * (1.0 - chance) / REPEATS as f64).sqrt();
                    assert!((seen / REPEATS as f64 - chance).abs() < 5.0 * error, "{a} {b} {k}");
                }
                chance *= (n - k) / (k + 1.0) * (a + k) / (b + n - k - 1.0);
            }
        }
    }
}
