//! The rule of the guide's `Share`, in Rust: a probability that moves towards each outcome.
//!
//! Run it with `cargo run --release --example own_rule`.

use finetti_core::Result;
use finetti_core::engine::{Engine, Purpose, Rule, Seed, Stream, walk};
use finetti_core::numerics::random;

#[derive(Clone, Copy)]
struct Share {
    p: f64,
    n: f64,
}

impl Share {
    fn fit(outcomes: &[bool]) -> Self {
        let mut share = Self { p: 0.5, n: 0.0 };
        for &outcome in outcomes {
            share.learn(outcome);
        }
        share
    }

    fn learn(&mut self, outcome: bool) {
        self.p += (f64::from(outcome) - self.p) / (self.n + 3.0);
        self.n += 1.0;
    }
}

impl Rule for Share {
    type State = Self;
    type Observation = bool;

    fn start(&self, _: usize) -> Self {
        *self
    }

    fn draw(&self, state: &Self, rng: &mut Stream) -> bool {
        random::uniform(rng) < state.p
    }

    fn observe(&self, state: &mut Self, outcome: bool) {
        state.learn(outcome);
    }
}

/// The probability after `steps` more outcomes on each of 4000 paths, in ascending order.
fn futures(rule: &Share, steps: u64) -> Result<Vec<f64>> {
    let nanoseconds = 5.0 * steps as f64;
    let mut ends =
        Engine::new(Seed::new([0; 32]))
            .map(Purpose::Walk, nanoseconds, 4000, |path| Ok(walk(rule, path, steps, |_| ())?.p))?;
    ends.sort_by(f64::total_cmp);
    Ok(ends)
}

fn main() -> Result<()> {
    let ends = futures(&Share::fit(&[true, true, false, true, true, true, false, true]), 10_000)?;
    println!("95% of the futures end between {:.3} and {:.3}", ends[100], ends[3899]);
    Ok(())
}

/// After two successes the limit is Beta(3, 1). The bound is that of Dvoretzky, Kiefer and Wolfowitz
/// at a false-alarm rate of 10⁻⁶, plus 0.002 for stopping early.
#[test]
fn the_futures_settle_on_a_beta_law() -> Result<()> {
    let ends = futures(&Share::fit(&[true, true]), 5000)?;
    let gaps = (1..).zip(&ends).map(|(rank, p)| (f64::from(rank) / 4000.0 - p.powi(3)).abs());
    assert!(gaps.fold(0.0, f64::max) < 0.045);
    Ok(())
}
