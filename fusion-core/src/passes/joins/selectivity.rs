//! The share of rows for which a predicate is TRUE.

use super::estimate::Guess;
use crate::{Expr, Scalar, passes::conjuncts};

/// For a test of which nothing is known.
const ANY_TEST: f64 = 0.4;
/// For one value or one pattern among unknown others.
const ONE_VALUE: f64 = 0.1;
/// For a test of an aggregate's result, which mostly looks for the rare groups.
const RARE_GROUPS: f64 = 0.05;

type Columns<'a> = &'a dyn Fn(usize) -> Guess;

pub(super) fn selectivity(predicate: &Expr, columns: Columns) -> f64 {
    // Bounds of one column are not independent.
    let (mut share, mut intervals) = (1.0, Vec::<(Vec<usize>, f64, f64, f64)>::new());
    for test in conjuncts(predicate) {
        let Some((subject, from, to)) = interval(test, columns) else {
            share *= of_test(test, columns);
            continue;
        };
        let (own, least) = (subject.columns(), 1.0 / Guess::of(subject, columns).domain);
        match intervals.iter_mut().find(|known| known.0 == own) {
            Some(known) => (known.1, known.2) = (known.1.max(from), known.2.min(to)),
            None => intervals.push((own, from, to, least)),
        }
    }
    intervals.iter().fold(share, |share, (_, from, to, least)| share * (to - from).max(*least))
}

/// What a comparison with a number tests, and the part of its range that passes, between 0 and 1.
fn interval<'a>(test: &'a Expr, columns: Columns) -> Option<(&'a Expr, f64, f64)> {
    let is_less = test.calls("less") || test.calls("less_or_equal");
    let (subject, bound, is_upper) = match test.args() {
        _ if !(is_less || test.calls("greater") || test.calls("greater_or_equal")) => return None,
        [bound, subject] if bound.as_literal().is_some() => (subject, bound, !is_less),
        [subject, bound] => (subject, bound, is_less),
        _ => return None,
    };
    let value = match *bound.as_literal()? {
        Scalar::Int(value) => value as f64 / 10f64.powi(bound.data_type().scale().into()),
        Scalar::Float(value) => value,
        _ => return None,
    };
    let (least, greatest) = Guess::of(subject, columns).range?;
    let place = Some((value - least) / (greatest - least))
        .filter(|place| place.is_finite())?
        .clamp(0.0, 1.0);
    Some(if is_upper { (subject, 0.0, place) } else { (subject, place, 1.0) })
}

fn of_test(test: &Expr, columns: Columns) -> f64 {
    let args = test.args();
    let one_value = || {
        let all = args.iter().take(2).map(|arg| Guess::of(arg, columns));
        let widest = all.max_by(|a, b| a.domain.total_cmp(&b.domain));
        widest.filter(|own| own.is_counted).map_or(ONE_VALUE, |own| 1.0 / own.domain)
    };
    let calls = |names: &[&str]| names.iter().any(|name| test.calls(name));
    match () {
        _ if calls(&["or"]) => {
            1.0 - args.iter().map(|arm| 1.0 - selectivity(arm, columns)).product::<f64>()
        }
        _ if calls(&["not"]) => (1.0 - selectivity(&args[0], columns)).max(ONE_VALUE),
        _ if calls(&["is_not_null"]) => 1.0,
        _ if Guess::of(test, columns).is_measure => RARE_GROUPS,
        _ if calls(&["equal"]) => one_value(),
        _ if calls(&["not_equal"]) => (1.0 - one_value()).max(ONE_VALUE),
        _ if calls(&["in"]) => (one_value() * (args.len() - 1) as f64).min(1.0),
        _ if calls(&["is_null", "like", "contains", "starts_with", "ends_with"]) => ONE_VALUE,
        _ => ANY_TEST,
    }
}
