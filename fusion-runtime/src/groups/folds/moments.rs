//! Running moments of one float, and of two. Operations are in Spark's order, for the same bits:
//! whether a result is NULL, or an error, can hang on a sum being exactly zero.

use super::{Keeper, Rows};
use crate::groups::pages::Pages;
use crate::{Column, Owner, kernels};
use fusion_core::{DataType, Result};
use std::marker::PhantomData;

/// The arithmetic of a state of `N` floats, of which the first is the count.
pub(super) trait Formulas: Default + Send + Sync {
    fn add<const N: usize>(state: &mut [f64; N], x: f64, y: f64);
    fn merge<const N: usize>(state: &mut [f64; N], other: [f64; N]);
}

#[derive(Default)]
pub(super) struct Floats<F, const N: usize> {
    states: Pages<[f64; N]>,
    formulas: PhantomData<F>,
}

impl<F: Formulas, const N: usize> Keeper for Floats<F, N> {
    fn grow_to(&mut self, records: usize) {
        self.states.grow_to(records, [0.0; N]);
    }

    fn update(&mut self, &Rows { groups, inputs }: &Rows<'_>) {
        let (x, y) = (inputs[0].values::<f64>(), inputs[inputs.len() - 1].values::<f64>());
        let states = &mut *self.states;
        for ((&group, &x), &y) in groups.iter().zip(x).zip(y) {
            F::add(&mut states[group as usize], x, y);
        }
    }

    fn merge(&mut self, &Rows { groups, inputs }: &Rows<'_>) -> Result<()> {
        let parts: [&[f64]; N] = std::array::from_fn(|part| inputs[part].values());
        for (row, &group) in groups.iter().enumerate() {
            F::merge(&mut self.states[group as usize], parts.map(|part| part[row]));
        }
        Ok(())
    }

    fn column(&self, part: usize, records: &[u32], _: Owner) -> Result<Column> {
        let values = records.iter().map(|&record| self.states[record as usize][part]);
        Ok(Column::new(DataType::Float64, kernels::collect(values)))
    }

    fn bytes(&self) -> usize {
        self.states.bytes_with_outgrown()
    }
}

/// How far the second of two means lies from the first, and that for each of their rows.
fn distance(first: f64, second: f64, count: f64) -> (f64, f64) {
    let gap = second - first;
    (gap, if count == 0.0 { 0.0 } else { gap / count })
}

/// Pébay's formulas for the count, the mean, and the sums of the powers of deviations from 2 on.
#[derive(Default)]
pub(super) struct Powers;

impl Formulas for Powers {
    #[inline(always)]
    fn add<const N: usize>(s: &mut [f64; N], x: f64, _: f64) {
        s[0] += 1.0;
        let gap = x - s[1];
        let step = gap / s[0];
        let (gap2, step2) = (gap * gap, step * step);
        s[1] += step;
        s[2] += gap * (gap - step);
        s[3] = s[3] - 3.0 * step * s[2] + gap * (gap2 - step2);
        if let [_, _, squares, cubes, fourths] = &mut s[..] {
            *fourths = *fourths - 4.0 * step * *cubes - 6.0 * step2 * *squares
                + gap * (gap * gap2 - step * step2);
        }
    }

    fn merge<const N: usize>(s: &mut [f64; N], o: [f64; N]) {
        let (a, b) = (s[0], o[0]);
        let (gap, step) = distance(s[1], o[1], a + b);
        if let [_, _, squares, cubes, fourths] = &mut s[..] {
            *fourths = *fourths
                + o[N - 1]
                + step * step * step * gap * a * b * (a * a - a * b + b * b)
                + 6.0 * step * step * (a * a * o[2] + b * b * *squares)
                + 4.0 * step * (a * o[3] - b * *cubes);
        }
        s[3] =
            s[3] + o[3] + step * step * gap * a * b * (a - b) + 3.0 * step * (a * o[2] - b * s[2]);
        s[2] = s[2] + o[2] + gap * step * a * b;
        s[1] += step * b;
        s[0] = a + b;
    }
}

/// The count, two means, the sum of the products of deviations, and maybe those of their squares.
#[derive(Default)]
pub(super) struct Products;

impl Formulas for Products {
    #[inline(always)]
    fn add<const N: usize>(s: &mut [f64; N], x: f64, y: f64) {
        s[0] += 1.0;
        let (x_gap, y_gap) = (x - s[1], y - s[2]);
        s[1] += x_gap / s[0];
        s[2] += y_gap / s[0];
        s[3] += x_gap * (y - s[2]);
        if let [_, x_mean, y_mean, _, x_squares, y_squares] = &mut s[..] {
            *x_squares += x_gap * (x - *x_mean);
            *y_squares += y_gap * (y - *y_mean);
        }
    }

    fn merge<const N: usize>(s: &mut [f64; N], o: [f64; N]) {
        let (a, b) = (s[0], o[0]);
        let [(x_gap, x_step), (y_gap, y_step)] = [1, 2].map(|at| distance(s[at], o[at], a + b));
        s[0] = a + b;
        s[1] += x_step * b;
        s[2] += y_step * b;
        let products = [x_gap * y_step, x_gap * x_step, y_gap * y_step];
        for (at, product) in (3..N).zip(products) {
            s[at] = s[at] + o[at] + product * a * b;
        }
    }
}
