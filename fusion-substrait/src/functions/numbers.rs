//! Arithmetic, rounding and the functions of floats.

use super::{Found, Standard, call, float, integer, integer_of, null_if_any, require, text};
use crate::producer::Producer;
use fusion_core::DataType::{self, Float64, Int32, Int64};
use fusion_core::{
    Expr, MAX_PRECISION, Options, Result, Rounding, coerce, common_type, unsupported,
};

/// The functions of one float that C has, under the same name but for `ln`.
const OF_ONE_FLOAT: &[&str] = &[
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "cos", "cosh", "exp", "ln", "log10",
    "log2", "sin", "sinh", "sqrt", "tan", "tanh",
];

impl Standard<'_> {
    pub(super) fn of_numbers(&self) -> Found {
        let (name, values) = (self.name, self.values);
        if !values.iter().all(|value| value.data_type().is_numeric()) && !is_arithmetic(name) {
            return Ok(None);
        }
        // The engine holds these in a wider type, which would not wrap where they do.
        let wraps = matches!(name, "add" | "subtract" | "multiply");
        if wraps && self.declared.is_some_and(|of| of.unsigned) {
            return Err(unsupported!("{name} of unsigned integers"));
        }
        let result = match (name, values) {
            _ if is_arithmetic(name) => self.arithmetic(),
            (
                "abs" | "negate" | "bitwise_and" | "bitwise_or" | "bitwise_xor" | "bitwise_not",
                _,
            )
            | ("shift_right" | "shift_right_unsigned", _) => self.renamed(name),
            // As in `grouping`. The engine shifts only `i32` and `i64`.
            ("bitwise_shift_right", [value, bits]) if let Some(bits @ 0..8) = integer_of(bits) => {
                call(
                    "shift_right",
                    &[&value.clone().cast(Int64, self.options)?, &integer(bits, Int32)?],
                )
            }
            ("bitwise_shift_left" | "bitwise_shift_right", [value, bits])
                if self.declared.is_none_or(|of| !of.unsigned) =>
            {
                let bits = bits.clone().cast(Int32, Options::LEGACY)?;
                call(&name["bitwise_".len()..], &[value, &bits])
            }
            ("is_nan" | "isnan", [x]) => null_if_any(values, call("is_nan", &[&self.real(x)?])?),
            ("is_finite", [x]) => size_is("less", &self.real(x)?),
            ("is_infinite", [x]) => size_is("equal", &self.real(x)?),
            ("sign" | "signum", [x]) => self.sign(x),
            ("round", [x, places @ ..]) if places.len() < 2 => self.round(x, places.first()),
            ("trunc", [x, places @ ..]) if places.len() < 2 && self.is_datafusion() => {
                self.truncate(x, places.first())
            }
            ("floor" | "ceil", [x]) => match x.data_type().digits() {
                Some((precision, scale)) => {
                    let whole = DataType::decimal((precision - scale + 1).min(MAX_PRECISION), 0)?;
                    Expr::call_as(name, vec![x.clone()], whole, self.options)
                }
                None if x.data_type().is_integer() => Ok(x.clone()),
                None => math(name, &[x]),
            },
            ("degrees" | "radians", [x]) if x.data_type() == Float64 => self.renamed(name),
            ("power", [x, y]) => self.power(x, y),
            ("atan2", [y, x]) => math(name, &[&self.real(y)?, &self.real(x)?]),
            // The standard's definition and its test cases disagree on which argument is the base.
            ("logb", [x, base @ ..]) if base.len() < 2 && self.is_datafusion() => {
                let x = self.real(x)?;
                let base = base.first().map_or(float(10.0, x.data_type()), |of| self.real(of))?;
                let logarithms = vec![math("log", &[&x])?, math("log", &[&base])?];
                Expr::call("divide", logarithms, self.options)
            }
            (_, [x]) if OF_ONE_FLOAT.contains(&name) => self.of_one_float(x),
            _ => return Ok(None),
        };
        result.map(Some)
    }

    /// Arithmetic is done in the declared type, so a decimal result is rounded only once.
    fn arithmetic(&self) -> Result<Expr> {
        let name = if self.name == "modulus" { "remainder" } else { self.name };
        let (args, options) = (self.values, self.options);
        let declared = self.declared.map(|of| of.data_type);
        let types: Vec<DataType> = args.iter().map(Expr::data_type).collect();
        let all_in = |to: DataType| -> Result<Vec<Expr>> {
            args.iter().map(|arg| arg.clone().cast(to, Options::ANSI)).collect()
        };
        if self.declared.is_some_and(|of| of.unsigned && of.data_type.is_decimal()) {
            return Err(unsupported!("{} of unsigned 64-bit integers", self.name));
        }
        match (&types[..], declared) {
            (_, Some(float)) if float.is_float() => Expr::call(name, all_in(float)?, options),
            (&[a, b], _) if a.is_float() && a == b => Expr::call(name, args.to_vec(), options),
            (&[a, b], _) if a.is_integer() && b.is_integer() => {
                let widest = [b].into_iter().chain(declared).try_fold(a, common_type);
                Expr::call(name, all_in(widest.unwrap_or(a))?, options)
            }
            _ => match (coerce(name, args.to_vec(), options)?, declared) {
                (call, Some(decimal)) if decimal.is_decimal() && call.data_type().is_decimal() => {
                    Expr::call_as(name, call.args().to_vec(), decimal, options)
                }
                (call, _) => Ok(call),
            },
        }
    }

    /// A number in the float type in which the call computes.
    fn real(&self, value: &Expr) -> Result<Expr> {
        let own = Some(value.data_type()).filter(|of| of.is_float());
        let declared = self.declared.map(|of| of.data_type).filter(|of| of.is_float());
        value.clone().cast(declared.or(own).unwrap_or(Float64), Options::ANSI)
    }

    fn of_one_float(&self, given: &Expr) -> Result<Expr> {
        let (name, x) = (self.name, self.real(given)?);
        let mut result = math(if name == "ln" { "log" } else { name }, &[&x])?;
        let is_logarithm = matches!(name, "ln" | "log2" | "log10");
        let is_strict = match self.producer {
            Producer::DuckDb => true,
            Producer::DataFusion => name == "sqrt",
            _ => name == "sqrt" && given.data_type().is_decimal(),
        };
        let default = if is_strict { "ERROR" } else { "NAN" };
        if is_logarithm && self.choices.get("on_log_zero").unwrap_or(default) == "ERROR" {
            let holds = call("not_equal", &[&x, &float(0.0, x.data_type())?])?;
            result = require(&result, &holds, "the logarithm of zero")?;
        }
        let is_within = || call("or", &[&call("is_nan", &[&x])?, &is_number(&result)?]);
        match self.choices.get("on_domain_error").unwrap_or(default) {
            "NAN" => Ok(result),
            "ERROR" => {
                require(&result, &is_within()?, &format!("{name} of a value outside its domain"))
            }
            _ => call("case", &[&is_within()?, &result, &Expr::null(result.data_type())]),
        }
    }

    fn power(&self, x: &Expr, y: &Expr) -> Result<Expr> {
        let (base, exponent) = (self.real(x)?, self.real(y)?);
        let result = math("pow", &[&base, &exponent])?;
        let zero = float(0.0, result.data_type())?;
        if self.declared.is_some_and(|of| !of.data_type.is_float()) {
            // An `f64` holds every integer below this, and C's `pow` gives each exactly.
            let limit = float((1u64 << f64::MANTISSA_DIGITS) as f64, Float64)?;
            let is_exact = call("less", &[&call("abs", &[&result])?, &limit])?;
            return require(&result, &is_exact, "a power of integers beyond 2^53");
        }
        if self.choices.get("complex_number_result") == Some("ERROR") {
            return require(&result, &is_number(&result)?, "a power that is not a real number");
        }
        let is_never_negative = matches!(y.as_literal(), Some(fusion_core::Scalar::Float(0.0..)));
        if is_never_negative || !self.is_datafusion() {
            return Ok(result);
        }
        let tests =
            [call("not_equal", &[&base, &zero])?, call("greater_or_equal", &[&exponent, &zero])?];
        require(&result, &call("or", &[&tests[0], &tests[1]])?, "zero to a negative power")
    }

    fn sign(&self, x: &Expr) -> Result<Expr> {
        let sign = call("sign", &[&x.clone().cast(Float64, Options::ANSI)?])?;
        // Adding zero drops the sign of a zero.
        let sign =
            if self.is_datafusion() { call("add", &[&sign, &float(0.0, Float64)?])? } else { sign };
        sign.cast(self.declared.map_or(x.data_type(), |of| of.data_type), Options::ANSI)
    }

    fn places(&self, places: Option<&Expr>) -> Result<i32> {
        let places =
            places.map_or(Some(0), integer_of).filter(|places| (-22..=22).contains(places));
        let refusal = || unsupported!("{} to other than a literal -22 to 22 places", self.name);
        places.map(|places| places as i32).ok_or_else(refusal)
    }

    fn round(&self, x: &Expr, places: Option<&Expr>) -> Result<Expr> {
        let (of, places) = (x.data_type(), self.places(places)?);
        let args = vec![x.clone(), integer(places.into(), Int32)?];
        let scales = matches!(self.producer, Producer::DataFusion | Producer::DuckDb);
        match self.choices.get("rounding") {
            Some("TIE_TO_EVEN") => {
                // `round` has room for the digit that rounding may add.
                let to =
                    if of.is_decimal() { call("round", &[x, &args[1]])?.data_type() } else { of };
                Expr::call_as("round_half_even", args, to, self.options)
            }
            _ if of.is_float() && scales => {
                scaled("round", x, float(10f64.powi(places), of)?, self.options)
            }
            _ if of.is_float() => Expr::call("round_half_up", args, self.options),
            _ => Expr::call("round", args, self.options),
        }
    }

    fn truncate(&self, x: &Expr, places: Option<&Expr>) -> Result<Expr> {
        let (of, places) = (x.data_type(), self.places(places)?);
        match (of.digits(), u8::try_from(places)) {
            (Some((precision, scale)), Ok(places)) => {
                let down = Options { rounding: Rounding::Down, ..self.options };
                x.clone().cast(DataType::decimal(precision, places.min(scale))?, down)
            }
            // Adding zero drops the sign of a zero.
            (None, Ok(0)) if of.is_float() => {
                math("trunc", &[&call("add", &[x, &float(0.0, of)?])?])
            }
            _ if of == Float64 => scaled("trunc", x, float(10f64.powi(places), of)?, self.options),
            _ if of.is_float() => {
                scaled("trunc", x, float(10f32.powi(places).into(), of)?, self.options)
            }
            (None, Ok(_)) => x.clone().cast(Int64, self.options),
            (_, Err(_)) => Err(unsupported!("trunc of {of} to {places} places")),
        }
    }
}

fn is_arithmetic(name: &str) -> bool {
    matches!(name, "add" | "subtract" | "multiply" | "divide" | "modulus")
}

fn math(name: &str, operands: &[&Expr]) -> Result<Expr> {
    call("float_math", &[&[&text(name)?], operands].concat())
}

fn is_number(x: &Expr) -> Result<Expr> {
    call("not", &[&call("is_nan", &[x])?])
}

/// Compares a float's size with infinity, below NaN.
fn size_is(comparison: &str, x: &Expr) -> Result<Expr> {
    call(comparison, &[&call("abs", &[x])?, &float(f64::INFINITY, x.data_type())?])
}

/// Rounds to a whole number of times `1 / factor`, in float arithmetic.
fn scaled(rounding: &str, x: &Expr, factor: Expr, options: Options) -> Result<Expr> {
    let whole = math(rounding, &[&call("multiply", &[x, &factor])?])?;
    Expr::call("divide", vec![whole, factor], options)
}
