//! Special functions.

pub use libm::lgamma as ln_gamma;

/// ln(Γ(`base` + `steps`) / Γ(`base`)), without the cancellation of that form at a large base.
pub fn ln_rising(base: f64, steps: f64) -> f64 {
    if steps == 0.0 {
        return 0.0;
    }
    if base < 1e3 {
        return ln_gamma(base + steps) - ln_gamma(base);
    }
    let end = base + steps;
    let stirling = |x: f64| (1.0 - 1.0 / (30.0 * x * x)) / (12.0 * x);
    (base - 0.5) * (steps / base).ln_1p() + steps * (end.ln() - 1.0) + stirling(end)
        - stirling(base)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rising_factorial_is_the_product_of_its_factors() {
        for base in [1e-9, 0.5, 3.0, 999.0, 1e3, 1e9, 1e15] {
            for steps in [0, 1, 7, 500] {
                let product: f64 = (0..steps).map(|step| (base + f64::from(step)).ln()).sum();
                let found = ln_rising(base, f64::from(steps));
                assert!((found - product).abs() <= 1e-12 * (1.0 + product.abs()), "{base} {steps}");
            }
        }
    }
}
