//! A type with the names that JSON gives its fields.

use crate::functions::Call;
use crate::functions::entry::literal_text;
use crate::packed::Form;
use crate::{DataType, Result, unsupported};

pub(super) struct Shape {
    pub of: DataType,
    pub form: Form,
    /// Its name within a struct.
    pub name: Vec<u8>,
    pub parts: Vec<Shape>,
}

impl Shape {
    /// The call's arguments from `first` on name the struct fields within `of`, depth first.
    pub fn new(of: DataType, call: &Call, first: usize) -> Result<Shape> {
        let names = (first..call.args.len()).map(|position| literal_text(call, position));
        let mut names = names.collect::<Result<Vec<_>>>()?.into_iter();
        Shape::named(of, "", &mut names)
            .filter(|_| of.is_nested() && names.len() == 0)
            .ok_or_else(|| unsupported!("{of} as JSON with these names"))
    }

    fn named<'n>(
        of: DataType,
        name: &str,
        names: &mut impl Iterator<Item = &'n str>,
    ) -> Option<Shape> {
        let is_known = match of {
            DataType::Map(_) => of.parts()[0] == DataType::String,
            _ => {
                of.is_nested()
                    || of.is_numeric()
                    || matches!(of, DataType::Boolean | DataType::String)
            }
        };
        let part = |&part: &DataType| {
            let name = if of.fields().is_some() { names.next()? } else { "" };
            Shape::named(part, name, names)
        };
        let parts = of.parts().iter().map(part).collect::<Option<_>>()?;
        is_known.then(|| Shape { of, form: Form::of(of), name: name.into(), parts })
    }
}
