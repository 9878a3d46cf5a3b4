//! Finds the keys and the one-sided tests that a predicate hides.

use crate::passes::conjuncts;
use crate::{DataType, Expr, ExprKind, JoinKey, Nan, Options, Result, common_type};

/// An OR of more parts than this is not searched for what they share.
const MOST_ARMS: usize = 64;

/// The predicate as a key, if a hash table would find the rows for which it is TRUE.
pub(super) fn as_key(test: &Expr) -> Option<JoinKey> {
    let (equal, null_safe) =
        if test.calls("equal") { (test, false) } else { (within_not_distinct(test)?, true) };
    let ExprKind::Call(_, args, options) = equal.kind() else { return None };
    let to = common_type(args[0].data_type(), args[1].data_type())?;
    let widen = |arg: &Expr| {
        let wide = arg.clone().cast(to, Options::ANSI).ok()?;
        (arg.data_type().scale() <= to.scale() && wide.can_fail() == arg.can_fail()).then_some(wide)
    };
    let is_hashable = !to.is_nested() && (!to.is_float() || options.nan == Nan::Greatest);
    Some(JoinKey { left: widen(&args[0])?, right: widen(&args[1])?, null_safe })
        .filter(|_| is_hashable)
}

/// The `equal` in what `not_distinct` is rewritten to.
fn within_not_distinct(test: &Expr) -> Option<&Expr> {
    let equal = test.args().get(1).filter(|_| test.calls("or"))?.args().first()?;
    let ExprKind::Call(_, args, options) = equal.kind() else { return None };
    (equal.calls("equal") && Expr::call("not_distinct", args.clone(), *options).ok()? == *test)
        .then_some(equal)
}

/// The predicate that a key stands for.
pub(super) fn equality(JoinKey { left, right, null_safe }: JoinKey) -> Result<Expr> {
    Expr::plain(if null_safe { "not_distinct" } else { "equal" }, [left, right])
}

/// The parts of an AND, with what all arms of an OR share taken out of them.
pub(super) fn factors(predicate: &Expr) -> Result<Vec<Expr>> {
    let mut factors = Vec::new();
    for test in conjuncts(predicate) {
        let Some(arms) = arms(test) else {
            factors.push(test.clone());
            continue;
        };
        let is_shared = |part: &&Expr| arms.iter().all(|arm| conjuncts(arm).contains(part));
        let shared: Vec<&Expr> = conjuncts(&arms[0]).iter().filter(is_shared).collect();
        factors.extend(shared.iter().copied().cloned());
        factors.extend(any_arm(arms, |part| !shared.contains(&part))?);
    }
    Ok(factors)
}

/// What an OR implies by those tests of its arms that `is_own` picks, if each arm has one.
pub(super) fn implied(test: &Expr, is_own: impl Fn(&Expr) -> bool) -> Result<Option<Expr>> {
    arms(test).map_or(Ok(None), |arms| any_arm(arms, is_own))
}

fn arms(test: &Expr) -> Option<&[Expr]> {
    let is_small = |arm: &Expr| conjuncts(arm).len() <= MOST_ARMS;
    let is_open =
        test.calls("or") && !test.can_fail_by_row() && within_not_distinct(test).is_none();
    Some(test.args()).filter(|arms| is_open && arms.len() <= MOST_ARMS && arms.iter().all(is_small))
}

/// The OR of what `keeps` leaves of each arm, unless that is nothing for one of them.
fn any_arm(arms: &[Expr], keeps: impl Fn(&Expr) -> bool) -> Result<Option<Expr>> {
    let kept =
        |arm: &Expr| all(conjuncts(arm).iter().filter(|part| keeps(part)).cloned().collect());
    let arms = arms.iter().map(kept).collect::<Result<Option<Vec<_>>>>()?;
    arms.map(|arms| Expr::plain("or", arms)).transpose()
}

/// The AND of some tests.
pub(super) fn all(mut tests: Vec<Expr>) -> Result<Option<Expr>> {
    debug_assert!(tests.iter().all(|test| test.data_type() == DataType::Boolean));
    if tests.len() > 1 { Expr::plain("and", tests).map(Some) } else { Ok(tests.pop()) }
}
