//! The samplers' laws against closed forms. Each check fails a right sampler with probability below
//! 10⁻⁶, by the Dvoretzky-Kiefer-Wolfowitz inequality.

use finetti_core::engine::{Purpose, Seed, Stream};
use finetti_core::numerics::dirichlet::{self, RUN};
use finetti_core::numerics::lanes::Key;
use finetti_core::numerics::random;
use finetti_core::numerics::special::ln_gamma;

fn stream() -> Stream {
    Seed::new([1; 32]).stream(Purpose::Jump, 0)
}

#[track_caller]
fn assert_law(mut draws: Vec<f64>, cdf: impl Fn(f64) -> f64) {
    draws.sort_unstable_by(f64::total_cmp);
    let count = draws.len() as f64;
    let points = draws.iter().step_by(draws.len() / 2000);
    let gaps = points.map(|&x| (draws.partition_point(|&y| y <= x) as f64 / count - cdf(x)).abs());
    let distance = gaps.fold(0.0, f64::max);
    assert!(distance < ((2.0f64 / 1e-6).ln() / (2.0 * count)).sqrt(), "distance {distance}");
}

/// The gamma distribution function at exp(`log_x`), by its series.
fn gamma_cdf(shape: f64, log_x: f64) -> f64 {
    let x = log_x.exp();
    let term =
        |k: u32| ((shape + f64::from(k)) * log_x - x - ln_gamma(shape + f64::from(k) + 1.0)).exp();
    (0..600).map(term).sum()
}

fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / 2f64.sqrt())
}

/// Two million weights, from consecutive nodes of one key.
fn runs(fill: impl Fn(&Key, u32, &mut [f64]) -> f64) -> Vec<f64> {
    let (key, mut draws) = (Key::new(&mut stream()), vec![0.0; 8192 * RUN]);
    for (index, run) in (0..).zip(draws.chunks_mut(RUN)) {
        let total = fill(&key, index, run);
        assert!((total / run.iter().sum::<f64>() - 1.0).abs() < 1e-13);
    }
    draws
}

#[test]
fn flat_weights_are_independent_exponentials() {
    let draws = runs(dirichlet::flat);
    // Neighbouring lanes, steps and nodes.
    for lag in [1, 16, RUN] {
        let pairs = draws
            .chunks(2 * lag)
            .flat_map(|both| (0..lag).map(|i| both[i] / (both[i] + both[lag + i])));
        assert_law(pairs.collect(), |share| share);
    }
    assert_law(draws.iter().map(|x| x - 6.0).filter(|x| *x > 0.0).collect(), |x| 1.0 - (-x).exp());
    assert_law(draws, |x| 1.0 - (-x).exp());
}

#[test]
fn shaped_weights_are_gammas() {
    for shape in [0.05, 0.7, 1.0, 1.01, 2.0, 7.5, 256.0, 1e12] {
        // An atom of shape one keeps the others from being rescaled.
        let shapes: Vec<_> = (0..RUN).map(|atom| if atom == 0 { 1.0 } else { shape }).collect();
        let draws = runs(|key, index, run| dirichlet::shaped(key, index, &shapes, run));
        let draws = draws.chunks(RUN).flat_map(|run| run[1..].to_vec()).collect();
        assert_law(draws, |x| {
            if shape < 1e6 {
                gamma_cdf(shape, x.ln())
            } else {
                normal_cdf((x - shape) / shape.sqrt())
            }
        });
    }
}

#[test]
fn log_gammas_do_not_underflow() {
    let mut rng = stream();
    for shape in [1e-6, 1e-3, 3.0] {
        let draws = (0..200_000).map(|_| random::log_gamma(shape, &mut rng)).collect();
        assert_law(draws, |log_x| gamma_cdf(shape, log_x));
    }
}

#[test]
fn counts_keep_their_law_at_huge_means() {
    let mut rng = stream();
    for mean in [9e6, 1e9, 1e12, 1e15, 1e18] {
        let draws = (0..500_000).map(|_| random::poisson(mean, &mut rng)).collect();
        assert_law(draws, |k| normal_cdf((k + 0.5 - mean) / mean.sqrt()));
    }
    for trials in [1e8, 1e12] {
        let draws = (0..500_000).map(|_| random::binomial(trials, 0.3, &mut rng)).collect();
        assert_law(draws, |k| normal_cdf((k + 0.5 - 0.3 * trials) / (0.21 * trials).sqrt()));
    }
}
