//! Users' own functions over Arrow arrays.

use crate::arrow::{Importer, import_type};
use crate::{Batch, Column, Host};
use arrow_array::ArrayRef;
use fusion_core::{DataType, Error, Expr, Fault, Result, Signature, find_name, invalid};
use std::sync::Arc;

/// What a user's function fails with. `?` makes one of any error or text.
pub type FunctionError = Box<dyn std::error::Error + Send + Sync>;

type Body = dyn Fn(&[ArrayRef], usize) -> Result<ArrayRef, FunctionError> + Send + Sync;

/// Batch functions that plans call by name. A run is given them with
/// [`Inputs::functions`](crate::Inputs::functions). Cloning is cheap.
#[derive(Clone, Default)]
pub struct Functions {
    signatures: Arc<Vec<Signature>>,
    bodies: Arc<Vec<Arc<Body>>>,
}

impl Functions {
    /// No functions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a function, in place of any of that name.
    ///
    /// `body` gets an array for each argument, in the Arrow types of results, and the number of
    /// rows. Those are only rows on which the call is evaluated, NULLs among them. It returns a
    /// value for each, in any Arrow type that is read as `result`.
    pub fn register(
        &mut self,
        name: impl Into<String>,
        args: impl Into<Vec<DataType>>,
        result: DataType,
        body: impl Fn(&[ArrayRef], usize) -> Result<ArrayRef, FunctionError> + Send + Sync + 'static,
    ) -> &mut Self {
        let signature = Signature { name: name.into(), args: args.into(), result };
        let (signatures, bodies) =
            (Arc::make_mut(&mut self.signatures), Arc::make_mut(&mut self.bodies));
        if let Some(known) = signatures.iter().position(|own| own.name == signature.name) {
            signatures.remove(known);
            bodies.remove(known);
        }
        signatures.push(signature);
        bodies.push(Arc::new(body));
        self
    }

    /// Their names and types, which a reader of Substrait takes.
    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    /// A call of one of them, for a plan.
    pub fn call(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        self.signatures[self.find(name)?].call(args)
    }

    fn find(&self, name: &str) -> Result<usize> {
        let names = || self.signatures.iter().map(|own| &*own.name);
        find_name(name, names())?.ok_or_else(|| {
            let names: Vec<&str> = names().collect();
            invalid!("the query needs the function {name:?}, and was given {names:?}")
        })
    }
}

impl Host for Functions {
    fn evaluate(
        &self,
        _: u32,
        arguments: &Batch,
        result: DataType,
    ) -> Result<(Column, Option<Error>)> {
        let named = arguments.columns.split_first();
        let (names, args) = named
            .filter(|(names, _)| names.data_type() == DataType::String && !names.is_empty())
            .ok_or_else(|| invalid!("a call of a user's function has no name"))?;
        let name = String::from_utf8_lossy(names.bytes(0));
        let (position, rows) = (self.find(&name)?, arguments.rows);
        let signature = &self.signatures[position];
        if signature.result != result
            || !args.iter().map(Column::data_type).eq(signature.args.iter().copied())
        {
            return Err(invalid!("the query was planned with other types for {name:?}"));
        }
        let arrays = args.iter().map(Column::to_arrow).collect::<Result<Vec<_>>>()?;
        let failed = |cause| Error::Data {
            fault: Fault::Host,
            message: format!("the function {name:?} {cause}"),
        };
        let array = match Error::catching_panics(|| Ok(self.bodies[position](&arrays, rows))) {
            Ok(Ok(array)) => array,
            Ok(Err(error)) => return Err(failed(format!("failed: {error}"))),
            Err(Error::Internal(panic)) => return Err(failed(format!("panicked: {panic}"))),
            Err(other) => return Err(other),
        };
        if array.len() != rows || import_type(array.data_type()).ok() != Some(result) {
            return Err(invalid!(
                "the function {name:?} gave {} values of {} for {rows} rows of {result}",
                array.len(),
                array.data_type()
            ));
        }
        Ok((Importer::default().import(&array, 0, rows)?, None))
    }
}
