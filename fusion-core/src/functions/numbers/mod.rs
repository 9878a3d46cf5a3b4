//! Functions of numbers that run as kernels.

pub(super) mod digits;
mod fdlibm;
mod integers;
mod real;
mod rounding;

use super::Definition;

pub(super) const FAMILIES: &[&[Definition]] =
    &[rounding::FUNCTIONS, real::FUNCTIONS, integers::FUNCTIONS];
