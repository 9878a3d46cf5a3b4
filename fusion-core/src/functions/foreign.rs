//! The user's own Rust functions, which `pipeline!` compiles into its loops.
//!
//! The entry is in no family, so no other front end finds it by name. Its first three arguments are
//! literals: the function's name, its number, and a bit for each `Option` in its signature.

use super::{Body, Call, Definition, Function, Order};
use crate::ir::{Binary, Binding, FaultSite, Foreign, Type};
use crate::lower::{Lowering, Val};
use crate::{DataType, Expr, Fault, Options, Result, Scalar, unsupported};

const HEADER: usize = 3;
const MOST_ARGUMENTS: usize = 32;

pub(super) const FUNCTION: Function = Function(&Definition {
    name: "rust",
    summary: "A function of the program's own.",
    result: |_, wanted| wanted,
    order: Order::All,
    body: |_| Body::Inline(lower),
});

impl Expr {
    /// For `pipeline!`: calls the function that it has declared at `number`. Each argument and the
    /// result come with whether they are an `Option`. NULL for any other argument gives NULL.
    #[doc(hidden)]
    pub fn foreign(
        name: &str,
        number: u32,
        args: Vec<(Expr, bool)>,
        (result, is_optional): (DataType, bool),
    ) -> Result<Expr> {
        if args.len() > MOST_ARGUMENTS {
            return Err(unsupported!("a function of more than {MOST_ARGUMENTS} arguments"));
        }
        let optional = args.iter().rev().map(|arg| arg.1).chain([is_optional]);
        let optional = optional.fold(0, |bits, bit| bits << 1 | i128::from(bit));
        let mut all = vec![
            Expr::literal(Scalar::Bytes(name.into()), DataType::String)?,
            Expr::literal(Scalar::Int(number.into()), DataType::Int64)?,
            Expr::literal(Scalar::Int(optional), DataType::Int64)?,
        ];
        all.extend(args.into_iter().map(|arg| arg.0));
        Expr::apply(FUNCTION, all, Some(result), Options::ANSI)
    }
}

impl Call {
    /// Whether it calls a function of the program's own.
    pub(crate) fn is_foreign(&self) -> bool {
        self.function == FUNCTION
    }
}

fn lower(cx: &mut Lowering, call: &Call, args: &[Val]) -> Val {
    let [Some(Scalar::Bytes(name)), Some(Scalar::Int(number)), Some(Scalar::Int(optional))] =
        &call.literals[..HEADER]
    else {
        unreachable!("`Expr::foreign` made these literals")
    };
    let args = &args[HEADER..];
    let required = (0..args.len()).filter(|position| optional >> (position + 1) & 1 == 0);
    let present = cx.all_valid(&required.map(|position| args[position]).collect::<Vec<_>>());
    let mut made = cx.ir.and(cx.evaluated, present);
    for (arg, of) in args.iter().zip(&call.args[HEADER..]) {
        let value = cx.ir.convert(arg.value, of.storage());
        made = cx.ir.foreign(Foreign::Argument(made, value, arg.valid), Type::Bool);
    }
    let calls = cx.ir.pointer(Binding::Calls, Type::I8);
    let outcome = cx.ir.foreign(Foreign::Call(*number as u32, calls, made), Type::I8);
    let failed = cx.ir.with(Binary::Equal, outcome, Foreign::FAILED.into());
    let message = format!("the function `{}` failed", String::from_utf8_lossy(name));
    cx.ir.fail(failed, FaultSite { fault: Fault::BadValue, message });
    let value = cx.ir.foreign(Foreign::Result(outcome), call.result.storage());
    let valid = match optional & 1 {
        0 => present,
        _ => cx.ir.with(Binary::Equal, outcome, Foreign::RETURNED.into()),
    };
    cx.val(value, valid, call.result)
}
