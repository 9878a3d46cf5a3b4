//! What a plan knows of a function that its user supplies when it runs.

use crate::expr::List;
use crate::{DataType, Expr, Options, Result, Scalar, common_type, invalid};

/// The name and types of a user's batch function.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signature {
    /// The name by which plans call it.
    pub name: String,
    /// The type of each argument.
    pub args: Vec<DataType>,
    /// The type of its result.
    pub result: DataType,
}

impl Signature {
    /// The [`Options::host`] of its calls, whose first argument is the function's name.
    pub const HOST: u32 = u32::MAX;

    /// Calls the function. A narrower number is widened to the type that it takes.
    pub fn call(&self, args: Vec<Expr>) -> Result<Expr> {
        let given: Vec<DataType> = args.iter().map(Expr::data_type).collect();
        let widens =
            |(&own, &taken): (&DataType, &DataType)| common_type(own, taken) == Some(taken);
        if given.len() != self.args.len() || !given.iter().zip(&self.args).all(widens) {
            let Signature { name, args, .. } = self;
            return Err(invalid!("{name} takes ({}), not ({})", List(args), List(&given)));
        }
        let name = Expr::literal(Scalar::Bytes(self.name.clone().into()), DataType::String);
        let args = args.into_iter().zip(&self.args).map(|(arg, &to)| arg.cast(to, Options::ANSI));
        let args = [name].into_iter().chain(args).collect::<Result<_>>()?;
        let options = Options { host: Some(Self::HOST), ..Options::ANSI };
        Expr::call_as("host_each", args, self.result, options)
    }
}
