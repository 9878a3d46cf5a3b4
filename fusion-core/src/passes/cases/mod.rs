//! Turns a CASE that compares one value with many literals into a search and tables.
//!
//! The literals cut the value's range into intervals, in each of which one arm is taken. Arms that
//! differ only in their literals become one, which picks those by the interval:
//!
//! ```text
//! case(x < 10, x * 2, x < 50, x * 3, ..., 0)
//! case(pick(i, true, true, ..., false), x * pick(i, 2, 3, ...), 0)  with i = interval_of(x, 10, 50, ...)
//! ```

mod ranges;

use crate::functions::{Body, Call};
use crate::{DataType, Expr, ExprKind, Operator, Plan, Result, Scalar};
use ranges::{ALL, Ranges};
use std::collections::BTreeSet;

/// With fewer, testing each arm on vectors is as fast.
const LEAST_ARMS: usize = 6;
/// The most forms that the arms' values may have.
const MOST_FORMS: usize = 4;
/// The most nodes that are visited in one condition or value.
const MOST_NODES: usize = 64;

pub(super) fn tabulate_cases(plan: &Plan) -> Result<Plan> {
    if !has_long_case(plan) {
        return Ok(plan.clone());
    }
    let inputs: Vec<_> = plan.inputs().iter().map(tabulate_cases).collect::<Result<_>>()?;
    let change = |expr: &Expr| expr.rewrite(&mut |part| Ok(tabulated(&part)?.unwrap_or(part)));
    // The CASEs stay if their tables nest too deeply, or make a column nullable that was not.
    let changed = plan.rebuild(inputs.clone(), &change).ok();
    match changed.filter(|new| new.schema() == plan.schema()) {
        Some(new) => Ok(new),
        None => plan.with_inputs(inputs),
    }
    .map(|new| new.in_place_of(plan))
}

fn is_long_case(expr: &Expr) -> bool {
    expr.args().len() > 2 * LEAST_ARMS && expr.calls("case")
}

fn has_long_case(plan: &Plan) -> bool {
    let holds =
        |expr: &Expr| expr.fold(&mut |part, below| below.contains(&true) || is_long_case(part));
    let own = match plan.operator() {
        Operator::Filter(predicate) => holds(predicate),
        Operator::Project(columns) => columns.iter().any(holds),
        Operator::Aggregate { keys, measures, .. } => {
            keys.iter().chain(measures.iter().flat_map(|measure| measure.args())).any(holds)
        }
        _ => false,
    };
    own || plan.inputs().iter().any(has_long_case)
}

/// Replaces the first long run of arms that test one value.
fn tabulated(case: &Expr) -> Result<Option<Expr>> {
    if !is_long_case(case) || case.data_type().is_nested() {
        return Ok(None);
    }
    let (args, mut first) = (case.args(), 0);
    let arms = args.as_chunks::<2>().0;
    while let Some([condition, _]) = arms.get(first) {
        let subject = ranges::subject(condition);
        let taken = |[test, _]: &[Expr; 2]| ranges::of(test, subject?, &mut { MOST_NODES });
        let run: Vec<Ranges> = arms[first..].iter().map_while(taken).collect();
        if let Some(subject) = subject.filter(|_| run.len() >= LEAST_ARMS) {
            let end = first + run.len();
            let otherwise = case_of(args[2 * end..].to_vec())?;
            let values: Vec<_> = arms[first..end].iter().map(|[_, value]| value).collect();
            let Some(table) = table(subject, &run, &values, &otherwise)? else { break };
            let rest = match &table[..] {
                [always, value] if always.as_literal().is_some() => vec![value.clone()],
                _ => [table, vec![otherwise]].concat(),
            };
            return case_of([&args[..2 * first], &rest].concat()).map(Some);
        }
        first += run.len().max(1);
    }
    Ok(None)
}

fn case_of(mut args: Vec<Expr>) -> Result<Expr> {
    if args.len() == 1 { Ok(args.remove(0)) } else { Expr::plain("case", args) }
}

/// Conditions and values that mean the same as the arms, one pair for each form of value.
fn table(
    subject: &Expr,
    taken: &[Ranges],
    values: &[&Expr],
    otherwise: &Expr,
) -> Result<Option<Vec<Expr>>> {
    let (bounds, arms) = intervals(taken);
    let mut forms: Vec<&Expr> = Vec::new();
    for &arm in arms.iter().flatten() {
        if !forms.iter().any(|form| has_form(values[arm], form)) {
            forms.push(values[arm]);
        }
        if forms.len() > MOST_FORMS {
            return Ok(None);
        }
    }
    if bounds.is_empty() {
        return Ok(None);
    }
    let bounds = bounds.iter().map(|&bound| Expr::literal(Scalar::Int(bound), DataType::Int64));
    let searched = [Ok(subject.clone())].into_iter().chain(bounds).collect::<Result<Vec<_>>>()?;
    let interval = Expr::plain("interval_of", searched)?;
    // The last interval is that of NULL, which takes no arm.
    let values: Vec<&Expr> =
        arms.iter().chain([&None]).map(|arm| arm.map_or(otherwise, |at| values[at])).collect();
    let mut pairs = Vec::new();
    for form in forms {
        let is_own: Vec<bool> = values.iter().map(|value| has_form(value, form)).collect();
        let tests: Vec<Expr> = is_own.iter().map(|&own| Expr::boolean(own)).collect();
        pairs.push(merged(&interval, &Vec::from_iter(&tests))?);
        let own =
            values.iter().zip(is_own).map(|(value, is_own)| if is_own { value } else { form });
        pairs.push(merged(&interval, &own.collect::<Vec<_>>())?);
    }
    Ok(Some(pairs))
}

/// Where each interval but the first starts, and the first arm that each takes.
fn intervals(taken: &[Ranges]) -> (Vec<i128>, Vec<Option<usize>>) {
    let mut bounds: Vec<i128> =
        taken.iter().flatten().flat_map(|own| [own.start, own.end]).collect();
    bounds.retain(|&bound| ALL.start < bound && bound < ALL.end);
    bounds.sort_unstable();
    bounds.dedup();
    let (mut arms, mut open) =
        (vec![None; bounds.len() + 1], BTreeSet::from_iter(0..=bounds.len()));
    let interval_of = |value: i128| bounds.partition_point(|&bound| bound <= value);
    for (arm, ranges) in taken.iter().enumerate() {
        for range in ranges {
            let covered = interval_of(range.start)..=interval_of(range.end - 1);
            open.extract_if(covered, |_| true).for_each(|interval| arms[interval] = Some(arm));
        }
    }
    (bounds, arms)
}

/// The value that is `values[i]` in the interval `i`. They all have one form.
fn merged(interval: &Expr, values: &[&Expr]) -> Result<Expr> {
    let first = values[0];
    match first.kind() {
        _ if values.iter().all(|value| is_same(value, first)) => Ok(first.clone()),
        ExprKind::Call(function, args, options) => {
            let arg =
                |at| merged(interval, &Vec::from_iter(values.iter().map(|own| &own.args()[at])));
            let args = (0..args.len()).map(arg).collect::<Result<_>>()?;
            Expr::apply(*function, args, Some(first.data_type()), *options)
        }
        _ => Expr::plain(
            "pick",
            Vec::from_iter([&interval].into_iter().chain(values).copied().cloned()),
        ),
    }
}

fn is_same(a: &Expr, b: &Expr) -> bool {
    matches(a, b, false, &mut { MOST_NODES })
}

/// Whether they differ only in literals for which a table can stand.
fn has_form(a: &Expr, b: &Expr) -> bool {
    a.address() == b.address() || matches(a, b, true, &mut { MOST_NODES })
}

fn matches(a: &Expr, b: &Expr, any_literal: bool, budget: &mut usize) -> bool {
    if a.address() == b.address() {
        return true;
    }
    let Some(left) = budget.checked_sub(1) else { return false };
    *budget = left;
    a.data_type() == b.data_type()
        && match (a.kind(), b.kind()) {
            (ExprKind::Literal(x), ExprKind::Literal(y)) => any_literal || x == y,
            (ExprKind::Call(f, x, options), ExprKind::Call(g, y, same)) => {
                let is_inline =
                    || matches!(Call::new(*f, x, a.data_type(), *options).body(), Body::Inline(_));
                let may_differ = ARITHMETIC.contains(&f.name()) && any_literal && is_inline();
                (f, options, x.len()) == (g, same, y.len())
                    && x.iter().zip(y).all(|(x, y)| matches(x, y, may_differ, budget))
            }
            (ExprKind::Transform(..), _) => false,
            (x, y) => x == y,
        }
}

/// The functions that mean the same of a literal and of a column.
const ARITHMETIC: [&str; 7] =
    ["add", "subtract", "multiply", "divide", "quotient", "remainder", "cast"];
