//! The standard aggregates that are expressions over the engine's.

use crate::aggregate::{Measures, PHASES};
use crate::functions::{call, float, integer, require};
use crate::{expression::Arguments, message::Message, plan::Converter, relation::Relation};
use fusion_core::AggregateFunction::{self, *};
use fusion_core::DataType::{self, Float64, Int32};
use fusion_core::{Expr, Fold, MAX_PRECISION, Measure, Options, Result, Rounding, unsupported};

impl Converter<'_> {
    /// The result of an `AggregateFunction` in one phase, if it is one of these.
    pub fn statistic(
        &mut self,
        function: &Message,
        input: &Relation,
        measures: &mut Measures,
    ) -> Result<Option<Expr>> {
        let (_, name) = self.extensions.function(function)?;
        let is_ours = match name {
            "std_dev" | "variance" | "median" | "corr" | "covar_pop" | "covar_samp" => true,
            "min" | "max" => self.producer.orders_totally(Float64),
            _ => false,
        };
        if !is_ours
            || function.choice("phase", "AGGREGATION_PHASE_", PHASES)?.contains("INTERMEDIATE")
        {
            return Ok(None);
        }
        let Arguments { values, words, intervals } = self.arguments(function, input)?;
        let refusal = || unsupported!("{name} of these arguments");
        let of = values.first().filter(|_| intervals.is_empty()).ok_or_else(refusal)?.data_type();
        let (options, choices) = self.meaning(function, of)?;
        let word = words.first().map(String::as_str).or(choices.get("distribution"));
        let mut compute =
            |function: AggregateFunction| measures.compute(function, &values, options);
        let result = match (name, word, &values[..]) {
            ("std_dev", Some("SAMPLE"), _) => compute(StddevSamp),
            ("std_dev", Some("POPULATION"), _) => compute(StddevPop),
            ("variance", Some("SAMPLE"), _) => compute(VarSamp),
            ("variance", Some("POPULATION"), _) => compute(VarPop),
            ("std_dev" | "variance", None, _) => Err(unsupported!("{name} with no distribution")),
            ("min" | "max", None, [value]) => {
                let key = self.producer.sort_key(value.clone())?;
                let extreme =
                    measures.compute(if name == "min" { Min } else { Max }, &[key], options)?;
                if of.is_float() { call("float_at_order", &[&extreme]) } else { Ok(extreme) }
            }
            ("median", None | Some("EXACT" | "APPROXIMATE"), [value]) => median(value, measures),
            ("corr" | "covar_pop" | "covar_samp", None, [x, y]) => of_pairs(name, [x, y], measures),
            _ => Err(refusal()),
        }?;
        self.as_declared(function, result).map(Some)
    }
}

fn state(fold: Fold, values: Vec<Expr>, measures: &mut Measures) -> Result<Vec<Expr>> {
    let measure = Measure::new(measures.name(), State(fold), values, Options::ANSI)?;
    Ok(measures.add(measure.partial(), &fold.parts()))
}

/// The middle value, or the mean of the two. That of decimals is rounded down.
fn median(value: &Expr, measures: &mut Measures) -> Result<Expr> {
    let of = value.data_type();
    // The engine gives a percentile as an `f64`.
    if !of.is_float() && of.digits().is_none_or(|(precision, _)| precision > f64::DIGITS as u8) {
        return Err(unsupported!("the median of {of}"));
    }
    let counts = state(Fold::Frequencies(of), vec![value.clone()], measures)?.remove(0);
    let middle = |name, from_top| {
        call(name, &[&counts, &Expr::null(of), &float(0.5, Float64)?, &Expr::boolean(from_top)])?
            .cast(of, Options::ANSI)
    };
    if of.is_float() {
        return middle("percentile_between", false);
    }
    let sum =
        call("add", &[&middle("percentile_among", false)?, &middle("percentile_among", true)?])?;
    let two = integer(2, Int32)?.cast(DataType::decimal(MAX_PRECISION, 0)?, Options::ANSI)?;
    let down = Options { rounding: Rounding::Down, ..Options::ANSI };
    let mean = Expr::call_as("divide", vec![sum.clone(), two], of, down)?;
    let is_floor = call("less_or_equal", &[&call("add", &[&mean, &mean])?, &sum])?;
    require(&mean, &is_floor, "producers differ on how to round a negative median")
}

/// NULL where there are too few pairs, or for a correlation where either side is constant.
fn of_pairs(name: &str, pair: [&Expr; 2], measures: &mut Measures) -> Result<Expr> {
    let pair = pair.iter().map(|&value| value.clone().cast(Float64, Options::ANSI));
    let fold = if name == "corr" { Fold::Correlation } else { Fold::Covariance };
    let state = state(fold, pair.collect::<Result<_>>()?, measures)?;
    let (count, products, zero) = (&state[0], &state[3], float(0.0, Float64)?);
    let divisor = match name {
        "covar_pop" => count.clone(),
        "covar_samp" => {
            call("greatest", &[&call("subtract", &[count, &float(1.0, Float64)?])?, &zero])?
        }
        _ => call("multiply", &[&call("sqrt", &[&state[4]])?, &call("sqrt", &[&state[5]])?])?,
    };
    Expr::call("divide", vec![products.clone(), divisor], Options::TRY)
}
