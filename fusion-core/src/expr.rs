//! Typed expressions.

use crate::functions::{Body, Call};
use crate::{DataType, Field, Function, Result, Scalar, invalid, unsupported};
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc};

/// How deeply calls may nest. AND, OR, CASE and IN take any number of arguments at one level.
pub const MAX_EXPRESSION_DEPTH: usize = 256;

/// What a call does when its result does not fit its type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Overflow {
    /// The query fails.
    Error,
    /// As on the JVM: integers wrap and floats cast to them saturate. Decimals give NULL.
    Wrap,
    /// The result is NULL.
    Null,
}

/// What a division or remainder by zero does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ZeroDivisor {
    /// The query fails.
    Error,
    /// The result is NULL.
    Null,
    /// Floats give an infinity or NaN. Other types fail.
    Ieee,
}

/// How a decimal result loses digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rounding {
    /// To the nearest value, and away from zero on a tie.
    HalfUp,
    /// Towards zero.
    Down,
}

/// How comparisons treat NaN.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Nan {
    /// NaN equals itself and is greater than every number.
    Greatest,
    /// Every comparison with NaN is false, except "not equal".
    Ieee,
}

/// The meaning of a call at its edges. The front end chooses it: plans have no dialect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    /// When a result does not fit.
    pub overflow: Overflow,
    /// When a divisor is zero.
    pub zero_divisor: ZeroDivisor,
    /// When a decimal loses digits.
    pub rounding: Rounding,
    /// When a float is NaN.
    pub nan: Nan,
    /// The number by which the run's host knows the same call, for the rows that are declined.
    pub host: Option<u32>,
}

impl Options {
    /// Spark with ANSI mode on.
    pub const ANSI: Options = Options {
        overflow: Overflow::Error,
        zero_divisor: ZeroDivisor::Error,
        rounding: Rounding::HalfUp,
        nan: Nan::Greatest,
        host: None,
    };
    /// Spark with ANSI mode off.
    pub const LEGACY: Options =
        Options { overflow: Overflow::Wrap, zero_divisor: ZeroDivisor::Null, ..Self::ANSI };
    /// Spark's `try_` functions.
    pub const TRY: Options = Options { overflow: Overflow::Null, ..Self::LEGACY };
}

/// A type-checked expression. Cloning one is cheap, and shares it.
#[derive(Debug, Clone, PartialEq)]
pub struct Expr(Arc<Node>);

#[derive(Debug, PartialEq)]
struct Node {
    kind: ExprKind,
    data_type: DataType,
    depth: usize,
    can_fail: bool,
}

/// The forms of expression.
#[derive(Debug, Clone, PartialEq)]
pub enum ExprKind {
    /// A column of the operator's input, by position.
    Column(usize),
    /// A constant.
    Literal(Scalar),
    /// A value that is given when the query runs, by position.
    Parameter(usize),
    /// A function applied to arguments.
    Call(Function, Vec<Expr>, Options),
    /// An array and other values, and what becomes of each element: see [`Expr::transform`].
    Transform(Vec<Expr>, Expr),
}

impl Expr {
    fn leaf(kind: ExprKind, data_type: DataType) -> Self {
        Expr(Arc::new(Node { kind, data_type, depth: 0, can_fail: false }))
    }

    /// The input's column at `position`. The plan checks the type against its input.
    pub fn column(position: usize, data_type: DataType) -> Self {
        Self::leaf(ExprKind::Column(position), data_type)
    }

    /// The query's parameter at `position`.
    pub fn parameter(position: usize, data_type: DataType) -> Self {
        Self::leaf(ExprKind::Parameter(position), data_type)
    }

    /// A constant, checked against its type.
    pub fn literal(value: Scalar, data_type: DataType) -> Result<Self> {
        value.check(data_type)?;
        let value = match value {
            Scalar::Float(wide) if data_type == DataType::Float32 => {
                Scalar::Float((wide as f32).into())
            }
            other => other,
        };
        Ok(Self::leaf(ExprKind::Literal(value), data_type))
    }

    /// TRUE or FALSE.
    pub fn boolean(value: bool) -> Self {
        Self::leaf(ExprKind::Literal(Scalar::Int(value.into())), DataType::Boolean)
    }

    /// NULL.
    pub fn null(data_type: DataType) -> Self {
        Self::leaf(ExprKind::Literal(Scalar::Null), data_type)
    }

    /// Calls the function `name`, with the result type that Spark gives it.
    ///
    /// Nothing is converted implicitly: see [`coerce`](crate::coerce).
    pub fn call(name: &str, args: Vec<Expr>, options: Options) -> Result<Self> {
        Self::apply(Function::named(name)?, args, None, options)
    }

    /// Calls the function `name` for a given result type. Casts and decimal arithmetic take any
    /// that makes sense. For other functions it must be their own.
    pub fn call_as(
        name: &str,
        args: Vec<Expr>,
        result: DataType,
        options: Options,
    ) -> Result<Self> {
        Self::apply(Function::named(name)?, args, Some(result.validate()?), options)
    }

    /// The array of what `body` gives for each element of `args[0]`. The columns of `body` are the
    /// element, its `i32` position from 0, and then the other `args`.
    pub fn transform(args: Vec<Expr>, body: Expr) -> Result<Self> {
        body.nullable(&Self::transform_inputs(&args)?)?;
        if body.fold(&mut |expr, parts| {
            parts.contains(&true) || matches!(expr.kind(), ExprKind::Parameter(_))
        }) {
            return Err(invalid!("a transform must take a parameter as one of its arguments"));
        }
        let depth = Self::depth_above(args.iter().chain([&body]))?;
        let can_fail = args.iter().chain([&body]).any(Expr::can_fail);
        let data_type = DataType::array(body.data_type())?;
        Ok(Expr(Arc::new(Node {
            kind: ExprKind::Transform(args, body),
            data_type,
            depth,
            can_fail,
        })))
    }

    /// The columns of the body of a transform of `args`.
    pub fn transform_inputs(args: &[Expr]) -> Result<Vec<Field>> {
        let element = args.first().and_then(|array| array.data_type().element());
        let element = element.ok_or_else(|| invalid!("a transform needs an array"))?;
        let others = args[1..].iter().map(|arg| Field::new("argument", arg.data_type(), true));
        let own =
            [Field::new("element", element, true), Field::new("position", DataType::Int32, false)];
        Ok(own.into_iter().chain(others).collect())
    }

    fn depth_above<'a>(parts: impl Iterator<Item = &'a Expr>) -> Result<usize> {
        let depth = 1 + parts.map(|part| part.0.depth).max().unwrap_or(0);
        if depth > MAX_EXPRESSION_DEPTH {
            return Err(unsupported!("calls nested more than {MAX_EXPRESSION_DEPTH} deep"));
        }
        Ok(depth)
    }

    /// The same as a key to sort by: a nested value is replaced by bytes in its order.
    pub(crate) fn sortable(self) -> Result<Self> {
        if self.data_type().is_nested() { Self::plain("sort_key", [self]) } else { Ok(self) }
    }

    /// Converts the value to `data_type`.
    pub fn cast(self, data_type: DataType, options: Options) -> Result<Self> {
        if self.data_type() == data_type {
            return Ok(self);
        }
        Self::call_as("cast", vec![self], data_type, options)
    }

    pub(crate) fn apply(
        function: Function,
        args: Vec<Expr>,
        result: Option<DataType>,
        options: Options,
    ) -> Result<Self> {
        let depth = Self::depth_above(args.iter())?;
        let call = Call::checked(function, &args, result, options)?;
        if let Body::Rewrite(rewrite) = call.body() {
            return rewrite(&args, options);
        }
        let can_fail = args.iter().any(Expr::can_fail) || call.can_fail();
        let kind = ExprKind::Call(function, args, options);
        Ok(Expr(Arc::new(Node { kind, data_type: call.result, depth, can_fail })))
    }

    /// Calls a function that no option affects.
    pub(crate) fn plain(name: &str, args: impl Into<Vec<Expr>>) -> Result<Self> {
        Self::call(name, args.into(), Options::ANSI)
    }

    /// Its form.
    pub fn kind(&self) -> &ExprKind {
        &self.0.kind
    }

    /// Its type.
    pub fn data_type(&self) -> DataType {
        self.0.data_type
    }

    /// Its value, if it is a literal.
    pub fn as_literal(&self) -> Option<&Scalar> {
        match self.kind() {
            ExprKind::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// Its arguments: none unless it is a call.
    pub fn args(&self) -> &[Expr] {
        match self.kind() {
            ExprKind::Call(_, args, _) | ExprKind::Transform(args, _) => args,
            _ => &[],
        }
    }

    /// Whether it is a call of the function `name`.
    pub fn calls(&self, name: &str) -> bool {
        matches!(self.kind(), ExprKind::Call(function, ..) if function.name() == name)
    }

    /// Tells clones of one expression from equal ones, so that a walk visits a shared part once.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    /// Folds the expression from its leaves up, visiting each shared part once.
    pub(crate) fn fold<T: Clone>(&self, visit: &mut impl FnMut(&Expr, Vec<T>) -> T) -> T {
        fn walk<T: Clone>(
            expr: &Expr,
            seen: &mut foldhash::HashMap<usize, T>,
            visit: &mut impl FnMut(&Expr, Vec<T>) -> T,
        ) -> T {
            if let Some(known) = seen.get(&expr.address()) {
                return known.clone();
            }
            let args = expr.args().iter().map(|arg| walk(arg, seen, visit)).collect();
            let result = visit(expr, args);
            seen.insert(expr.address(), result.clone());
            result
        }
        walk(self, &mut Default::default(), visit)
    }

    /// Rebuilds the expression from its leaves up, passing each part through `rule`.
    pub(crate) fn rewrite(&self, rule: &mut impl FnMut(Expr) -> Result<Expr>) -> Result<Expr> {
        self.fold(&mut |expr, args: Vec<Result<Expr>>| {
            let args = args.into_iter().collect::<Result<Vec<_>>>()?;
            let is_same = args.iter().map(Expr::address).eq(expr.args().iter().map(Expr::address));
            rule(match expr.kind() {
                ExprKind::Call(function, _, options) if !is_same => {
                    Self::apply(*function, args, Some(expr.data_type()), *options)?
                }
                ExprKind::Transform(_, body) if !is_same => Self::transform(args, body.clone())?,
                _ => expr.clone(),
            })
        })
    }

    /// Replaces each column by what `replace` gives for its position and type.
    pub fn substitute(&self, replace: impl Fn(usize, DataType) -> Expr) -> Result<Expr> {
        self.rewrite(&mut |expr| match expr.kind() {
            ExprKind::Column(position) => Ok(replace(*position, expr.data_type())),
            _ => Ok(expr),
        })
    }

    /// The same over the input of a projection that gives `columns`.
    pub(crate) fn over(&self, columns: &[Expr]) -> Result<Expr> {
        self.substitute(|position, _| columns[position].clone())
    }

    /// The positions of the columns that it reads, in order and once each.
    pub fn columns(&self) -> Vec<usize> {
        let mut columns = Vec::new();
        self.fold(&mut |expr, _| {
            if let ExprKind::Column(position) = expr.kind() {
                columns.push(*position);
            }
        });
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// Whether some row could make it raise an error.
    pub fn can_fail(&self) -> bool {
        self.0.can_fail
    }

    /// The same, apart from the calls on constants, which fail on every row or on none.
    pub(crate) fn can_fail_by_row(&self) -> bool {
        let mut visit = |expr: &Expr, args: Vec<(bool, bool)>| {
            let varies = args.iter().any(|arg| arg.0);
            let fails = args.iter().any(|arg| arg.1);
            match expr.kind() {
                ExprKind::Column(_) => (true, false),
                ExprKind::Call(function, operands, options) if expr.can_fail() => {
                    let call = Call::new(*function, operands, expr.data_type(), *options);
                    (varies, fails || call.is_hosted() || varies && call.can_fail())
                }
                _ => (varies, expr.can_fail()),
            }
        };
        self.can_fail() && self.fold(&mut visit).1
    }

    /// Checks that it is a boolean over `input`.
    pub(crate) fn check_predicate(&self, input: &[Field]) -> Result<()> {
        match self.nullable(input).map(|_| self.data_type())? {
            DataType::Boolean => Ok(()),
            other => Err(invalid!("a condition must be boolean, not {other}")),
        }
    }

    /// Checks its columns against `input`, and tells whether it may be NULL.
    pub fn nullable(&self, input: &[Field]) -> Result<bool> {
        self.fold(&mut |expr, args: Vec<Result<bool>>| match expr.kind() {
            ExprKind::Column(position) => match input.get(*position) {
                Some(field) if field.data_type == expr.data_type() => Ok(field.nullable),
                Some(Field { name, data_type, .. }) => {
                    Err(invalid!("column {name:?} is {data_type}, not {}", expr.data_type()))
                }
                None => Err(invalid!("no column {position} in an input of {}", input.len())),
            },
            ExprKind::Literal(value) => Ok(*value == Scalar::Null),
            ExprKind::Parameter(_) => Ok(true),
            ExprKind::Transform(..) => {
                args.into_iter().try_for_each(|arg| arg.map(drop)).and(Ok(true))
            }
            ExprKind::Call(function, operands, options) => {
                let call = Call::new(*function, operands, expr.data_type(), *options);
                Ok(call.nullable(&args.into_iter().collect::<Result<Vec<_>>>()?))
            }
        })
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            ExprKind::Column(position) => write!(f, "#{position}"),
            ExprKind::Literal(value) => write!(f, "{value}:{}", self.data_type()),
            ExprKind::Parameter(position) => write!(f, "${position}"),
            ExprKind::Transform(args, body) => write!(f, "transform({}; {body})", List(args)),
            ExprKind::Call(function, args, _) if function.name() == "cast" => {
                write!(f, "cast({} as {})", args[0], self.data_type())
            }
            ExprKind::Call(function, args, _) => write!(f, "{}({})", function.name(), List(args)),
        }
    }
}

/// Displays items with commas between them.
pub(crate) struct List<'a, T>(pub &'a [T]);

impl<T: fmt::Display> fmt::Display for List<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut items = self.0.iter();
        items.next().map_or(Ok(()), |first| write!(f, "{first}"))?;
        items.try_for_each(|item| write!(f, ", {item}"))
    }
}
