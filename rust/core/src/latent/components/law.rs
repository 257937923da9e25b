//! One component with its parameters drawn, or a new one with them integrated out.

use std::f64::consts::SQRT_2;

use super::normal::{Bell, FREEDOM};
use crate::engine::Stream;
use crate::latent::triangle::offset;
use crate::numerics::random;
use crate::numerics::special::ln_gamma;

#[derive(Clone, Debug)]
pub enum Law {
    Normal(Bell),
    Student(Bell),
    /// By its rate.
    Poisson(f64),
    /// By its mean.
    Geometric(f64),
    /// The symbols' probabilities, and their logarithms.
    Categorical(Vec<f64>, Vec<f64>),
}

impl Law {
    pub fn categorical(shares: Vec<f64>) -> Self {
        let logs = shares.iter().map(|share| share.max(f64::MIN_POSITIVE).ln()).collect();
        Self::Categorical(shares, logs)
    }

    pub fn bell(&self) -> Option<&Bell> {
        match self {
            Self::Normal(bell) | Self::Student(bell) => Some(bell),
            _ => None,
        }
    }

    /// The mean of each column. A symbol counts as its number.
    pub fn means(&self) -> Vec<f64> {
        match self {
            Self::Normal(bell) | Self::Student(bell) => bell.mean.clone(),
            Self::Poisson(mean) | Self::Geometric(mean) => vec![*mean],
            Self::Categorical(shares, _) => vec![moment(shares, 1)],
        }
    }

    pub fn variances(&self) -> Vec<f64> {
        match self {
            Self::Normal(bell) => bell.variances(),
            Self::Student(bell) => {
                bell.variances().iter().map(|each| each * FREEDOM / (FREEDOM - 2.0)).collect()
            }
            Self::Poisson(rate) => vec![*rate],
            Self::Geometric(mean) => vec![mean * (1.0 + mean)],
            Self::Categorical(shares, _) => vec![moment(shares, 2) - moment(shares, 1).powi(2)],
        }
    }

    /// The means and then the standard deviations, or the rate, or the probabilities.
    pub fn parameters(&self) -> Vec<f64> {
        match self {
            Self::Normal(_) | Self::Student(_) => self
                .means()
                .into_iter()
                .chain(self.variances().into_iter().map(f64::sqrt))
                .collect(),
            Self::Poisson(_) | Self::Geometric(_) => self.means(),
            Self::Categorical(shares, _) => shares.clone(),
        }
    }

    /// The cdf of the first column.
    pub fn cdf(&self, x: f64) -> f64 {
        match self {
            Self::Normal(bell) => normal_cdf((x - bell.mean[0]) * bell.whiten[0]),
            Self::Student(bell) => {
                // The closed form for four degrees of freedom.
                let t = ((x - bell.mean[0]) * bell.whiten[0]).clamp(-1e100, 1e100);
                let sine = t / (FREEDOM + t * t).sqrt();
                (1.0 + sine).powi(2) * (2.0 - sine) / 4.0
            }
            _ if x < 0.0 => 0.0,
            Self::Poisson(rate) => poisson_cdf(*rate, x.floor().min(1e100)),
            Self::Geometric(mean) => -(-(x.floor() + 1.0) * mean.recip().ln_1p()).exp_m1(),
            Self::Categorical(shares, _) => shares.iter().take((x + 1.0) as usize).sum(),
        }
    }

    pub fn sample(&self, rng: &mut Stream, out: &mut [f64]) {
        match self {
            Self::Normal(bell) => bell.sample(1.0, rng, out),
            Self::Student(bell) => {
                bell.sample((FREEDOM / 2.0 / random::gamma(FREEDOM / 2.0, rng)).sqrt(), rng, out);
            }
            Self::Poisson(rate) => out[0] = random::poisson(*rate, rng),
            Self::Geometric(mean) => out[0] = random::poisson(mean * random::exponential(rng), rng),
            Self::Categorical(shares, _) => {
                out[0] = random::pick(shares, random::uniform(rng)) as f64
            }
        }
    }

    /// Appends a tag, a size and the numbers that [`Law::take`] reads back.
    pub fn write(&self, out: &mut Vec<f64>) {
        let (tag, first, second): (f64, &[f64], &[f64]) = match self {
            Self::Normal(bell) => (0.0, &bell.mean, &bell.whiten),
            Self::Student(bell) => (1.0, &bell.mean, &bell.whiten),
            Self::Poisson(rate) => (2.0, &[*rate], &[]),
            Self::Geometric(mean) => (3.0, &[*mean], &[]),
            Self::Categorical(shares, _) => (4.0, shares, &[]),
        };
        out.extend([tag, first.len() as f64].iter().chain(first).chain(second));
    }

    pub fn take(numbers: &mut &[f64]) -> Option<Self> {
        let (tag, size) = (*numbers.split_off_first()?, *numbers.split_off_first()? as usize);
        let first = numbers.split_off(..size)?.to_vec();
        let mut bell = |mean| Some(Bell::new(mean, numbers.split_off(..offset(size))?.to_vec()));
        Some(match tag as u8 {
            0 => Self::Normal(bell(first)?),
            1 => Self::Student(bell(first)?),
            2 => Self::Poisson(*first.first()?),
            3 => Self::Geometric(*first.first()?),
            _ => Self::categorical(first),
        })
    }
}

fn moment(shares: &[f64], power: i32) -> f64 {
    shares.iter().enumerate().map(|(symbol, share)| share * (symbol as f64).powi(power)).sum()
}

fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / SQRT_2)
}

fn poisson_cdf(rate: f64, x: f64) -> f64 {
    /// From here on, Wilson and Hilferty's cube root is good to 10⁻⁶.
    const LARGE: f64 = 1e4;
    if rate > LARGE {
        let shape = x + 1.0;
        return normal_cdf(
            3.0 * shape.sqrt() * (1.0 - 1.0 / (9.0 * shape) - (rate / shape).cbrt()),
        );
    }
    // Sum the tail that falls away from x.
    let below = x < rate;
    let mut at = if below { x } else { x + 1.0 };
    let (mut term, mut tail) = ((at * rate.ln() - rate - ln_gamma(at + 1.0)).exp(), 0.0);
    while term > 1e-17 * tail {
        tail += term;
        (term, at) =
            if below { (term * at / rate, at - 1.0) } else { (term * rate / (at + 1.0), at + 1.0) };
    }
    if below { tail } else { 1.0 - tail }
}
