//! Functions of structs, arrays and maps. A part of a value points into it, and is not copied.

mod arrays;
mod edits;
mod maps;
mod sets;
mod structs;

pub(super) use arrays::FUNCTIONS as ARRAYS;
pub(super) use edits::FUNCTIONS as ARRAY_EDITS;
pub(super) use maps::FUNCTIONS as MAPS;
pub(super) use sets::FUNCTIONS as ARRAY_SETS;
pub(super) use structs::FUNCTIONS as STRUCTS;

use super::entry::entry;
use super::{Argument, Body, Call, Declined, Definition, Order};
use crate::DataType;
use crate::packed::{Array, Form, Value};

/// An element, or `None` for NULL.
type Element<'a> = Option<Value<'a>>;

/// Longer results are left to the host, which has limits of its own.
const MOST_ELEMENTS: usize = 1 << 26;
const TOO_LONG: Declined = Declined("an array of too many elements");

/// An entry whose arguments are all evaluated, also after one that is NULL.
const fn eager(
    name: &'static str,
    summary: &'static str,
    result: fn(&[DataType], Option<DataType>) -> Option<DataType>,
    body: fn(&Call) -> Body,
) -> Definition {
    Definition { name, summary, result, order: Order::All, body }
}

/// The element of an array type, and its form.
fn element_of(array: DataType) -> (DataType, Form) {
    (array.parts()[0], Form::of(array.parts()[0]))
}

/// Reads the array of a row.
#[inline(always)]
fn arrays<'a>(arg: Argument<'a>, form: Form) -> impl Fn(usize) -> Array<'a> + Copy {
    let packed = arg.texts();
    move |row| Array::new(packed(row).bytes(), form)
}

/// Whether equal values of the type have equal bytes, and so can be hashed.
fn is_hashable(of: DataType) -> bool {
    of.is_ordered() && !of.holds(DataType::is_float)
}
