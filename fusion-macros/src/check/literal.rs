//! Literals, which take their type from their context.

use super::At;
use super::syntax::bare;
use crate::parse::{spelling, type_named};
use fusion_core::{DataType, Expr, MAX_PRECISION, Scalar};
use proc_macro2::Span;
use syn::{Error, Expr as Syntax, Lit, Result, UnOp};

/// A literal as it was written.
#[derive(Clone)]
pub struct Literal {
    form: Form,
    span: Span,
}

#[derive(Clone)]
enum Form {
    Null,
    Boolean(bool),
    /// In base 10, with its sign, and the type of its suffix.
    Number(String, Option<DataType>),
    Text(String),
    Bytes(Vec<u8>),
}

/// What stands beside a literal.
#[derive(Clone, Copy)]
pub enum Context {
    Alone,
    /// A type that it takes if that changes nothing of its value, or is a float's rounding.
    Beside(DataType),
    /// A type that only `None` takes.
    Null(DataType),
}

impl Literal {
    /// The literal that an expression is, if it is one.
    pub fn of(syntax: &Syntax) -> Result<Option<Literal>> {
        match syntax {
            Syntax::Path(path) if path.path.is_ident("None") => {
                Ok(Some(Literal { form: Form::Null, span: path.path.segments[0].ident.span() }))
            }
            Syntax::Lit(literal) => Self::read(&literal.lit, "").map(Some),
            Syntax::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => match bare(expr) {
                Syntax::Lit(syn::ExprLit { lit: lit @ (Lit::Int(_) | Lit::Float(_)), .. }) => {
                    Self::read(lit, "-").map(Some)
                }
                _ => Ok(None),
            },
            _ => Ok(None),
        }
    }

    fn read(literal: &Lit, sign: &str) -> Result<Literal> {
        let span = literal.span();
        let suffix = type_named(literal.suffix()).filter(|of| of.is_numeric());
        if suffix.is_none() && !literal.suffix().is_empty() {
            return Err(Error::new(span, "a suffix is i8, i16, i32, i64, f32 or f64"));
        }
        let number = |digits| Form::Number(format!("{sign}{digits}").replace("--", ""), suffix);
        let form = match literal {
            Lit::Bool(value) => Form::Boolean(value.value),
            Lit::Int(value) => number(value.base10_digits()),
            Lit::Float(value) => number(value.base10_digits()),
            Lit::Str(text) => Form::Text(text.value()),
            Lit::Char(character) => Form::Text(character.value().into()),
            Lit::ByteStr(bytes) => Form::Bytes(bytes.value()),
            _ => return Err(Error::new(span, "write a number, \"text\", b\"bytes\" or a bool")),
        };
        Ok(Literal { form, span })
    }

    /// The literal, in the type that suits its context.
    pub fn typed(self, context: Context) -> Result<Expr> {
        let beside = if let Context::Beside(other) = context { Some(other) } else { None };
        let refuse = |message: String| Error::new(self.span, message);
        let (value, data_type) = match (self.form, context) {
            (Form::Null, Context::Beside(of) | Context::Null(of)) => (Scalar::Null, of),
            (Form::Null, Context::Alone) => {
                return Err(refuse("say what type this has, as in `None as i64`".into()));
            }
            (Form::Boolean(value), _) => return Ok(Expr::boolean(value)),
            (Form::Number(digits, Some(suffix)), _) => number_in(&digits, suffix)
                .ok_or_else(|| refuse(format!("{digits} does not fit {}", spelling(suffix))))?,
            (Form::Number(digits, None), _) => {
                let mut candidates = beside.into_iter().chain(own_types(&digits));
                candidates.find_map(|candidate| number_in(&digits, candidate)).ok_or_else(|| {
                    refuse(format!("this is no f64, nor a number of up to {MAX_PRECISION} digits"))
                })?
            }
            (Form::Text(text), Context::Beside(of))
                if of == DataType::Date || of.is_timestamp() =>
            {
                let example = match of {
                    DataType::Date => "1998-09-02",
                    DataType::Timestamp => "1998-09-02 13:45:00.5+02:00",
                    _ => "1998-09-02 13:45:00.5",
                };
                let remedy = || refuse(format!("write a {} like {example:?}", spelling(of)));
                (Scalar::Int(of.parse_exact(&text).ok_or_else(remedy)?), of)
            }
            (Form::Text(text), _) => {
                let of = beside.filter(|other| other.is_bytes()).unwrap_or(DataType::String);
                (Scalar::Bytes(text.into_bytes()), of)
            }
            (Form::Bytes(bytes), _) => (Scalar::Bytes(bytes), DataType::Binary),
        };
        Expr::literal(value, data_type).at(self.span)
    }
}

/// The types that Spark would try for a number, in order.
fn own_types(digits: &str) -> Vec<DataType> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let precision = whole.trim_start_matches(['-', '0']).len() + fraction.len();
    let decimal = DataType::decimal(precision.max(1) as i64, fraction.len() as i64);
    match digits {
        _ if digits.contains(['e', 'E']) => vec![DataType::Float64],
        _ if digits.contains('.') => decimal.into_iter().collect(),
        _ => [DataType::Int32, DataType::Int64].into_iter().chain(decimal).collect(),
    }
}

/// The number in a type, if that holds it. A float may round any but a whole number.
fn number_in(digits: &str, of: DataType) -> Option<(Scalar, DataType)> {
    let float = match of {
        DataType::Float32 => digits.parse::<f32>().ok()?.into(),
        DataType::Float64 => digits.parse::<f64>().ok()?,
        _ => return Some((Scalar::Int(of.parse_exact(digits)?), of)),
    };
    let holds = digits.contains(['.', 'e', 'E']) || digits.parse() == Ok(float as i128);
    (holds && float.is_finite()).then_some((Scalar::Float(float), of))
}
