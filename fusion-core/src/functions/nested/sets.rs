//! Arrays as sets. Each element comes where it first appears, and NULL is an element like any.

use super::edits::listing;
use super::{Element, arrays, element_of, entry, is_hashable};
use crate::functions::{Body, Call, Definition, Kernel, same};
use crate::packed::{Array, Form, write_array};
use crate::{DataType, Result, Scalar};
use foldhash::HashSet;

/// Up to this many elements, searching them costs less than hashing.
const FEW: usize = 24;

fn sets<const COUNT: usize>(args: &[DataType], _: Option<DataType>) -> Option<DataType> {
    same(args).filter(|all| args.len() == COUNT && all.element().is_some_and(is_hashable))
}

pub const FUNCTIONS: &[Definition] = &[
    entry("array_distinct", "The distinct elements, which may hold no float.", sets::<1>, |_| {
        Body::partial(distinct)
    }),
    entry("array_union", "Those of either array.", sets::<2>, |_| Body::partial(union)),
    entry("array_intersect", "Those of the first array that the second has.", sets::<2>, |_| {
        Body::partial(|call, _| shared(call, true))
    }),
    entry("array_except", "Those of the first array that the second lacks.", sets::<2>, |_| {
        Body::partial(|call, _| shared(call, false))
    }),
    entry(
        "arrays_overlap",
        "Whether they share an element. NULL if not, while one has a NULL and neither is empty.",
        |args, _| sets::<2>(args, None).and(Some(DataType::Boolean)),
        |_| Body::partial(overlap),
    ),
];

/// Drops all but the first of equal elements.
pub(super) fn keep_distinct(elements: &mut Vec<Element<'_>>) {
    if elements.len() > FEW {
        let mut seen = HashSet::default();
        return elements.retain(|&element| seen.insert(element));
    }
    let mut kept = 0;
    for at in 0..elements.len() {
        if !elements[..kept].contains(&elements[at]) {
            elements[kept] = elements[at];
            kept += 1;
        }
    }
    elements.truncate(kept);
}

/// Tells whether an array has an element.
fn membership<'a>(array: Array<'a>) -> impl Fn(&Element<'a>) -> bool {
    let hashed: Option<HashSet<_>> = (array.len() > FEW).then(|| array.iter().collect());
    move |wanted| match &hashed {
        Some(set) => set.contains(wanted),
        None => array.iter().any(|own| own == *wanted),
    }
}

/// Most arrays are distinct already, and can stay as they are.
fn distinct(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let form = element_of(call.result).1;
    Ok(Box::new(move |batch| {
        let (packed, mut all) = (batch.args[0].texts(), Vec::new());
        batch.try_write(|row, out| {
            let array = Array::new(packed(row).bytes(), form);
            let repeats = match form {
                _ if array.len() > FEW => true,
                Form::Four => has_equal_slots::<4>(array),
                Form::Eight => has_equal_slots::<8>(array),
                _ => true,
            };
            if repeats {
                all.clear();
                all.extend(array.iter());
                keep_distinct(&mut all);
                write_array(out, form, all.iter().copied());
            } else {
                out.extend_from_slice(packed(row).bytes());
            }
            Ok(Some(()))
        })
    }))
}

#[inline(always)]
fn has_equal_slots<const WIDTH: usize>(array: Array<'_>) -> bool {
    let slots = array.slots().as_chunks::<WIDTH>().0;
    (1..slots.len()).any(|at| slots[..at].contains(&slots[at]))
}

fn union(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    listing(call, |args, row, (_, form), all| {
        args.iter().for_each(|&arg| all.extend(arrays(arg, form)(row).iter()));
        keep_distinct(all);
        Ok(Some(()))
    })
}

fn shared(call: &Call, wanted: bool) -> Result<Kernel> {
    listing(call, move |args, row, (_, form), all| {
        let has = membership(arrays(args[1], form)(row));
        all.extend(arrays(args[0], form)(row).iter().filter(|own| has(own) == wanted));
        keep_distinct(all);
        Ok(Some(()))
    })
}

fn overlap(call: &Call, _: &[Option<Scalar>]) -> Result<Kernel> {
    let form = element_of(call.args[0]).1;
    Ok(Box::new(move |batch| {
        let args = batch.args;
        batch.try_fill(|row| {
            let [a, b] = [0, 1].map(|arg| arrays(args[arg], form)(row));
            let has = membership(b);
            let found = a.iter().any(|own| own.is_some() && has(&own));
            let is_open = !a.is_empty() && !b.is_empty() && (a.has_nulls() || b.has_nulls());
            Ok((found || !is_open).then_some(u8::from(found)))
        })
    }))
}
