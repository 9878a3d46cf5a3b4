//! Long CASEs, which become a search and tables, against the reference.

use crate::check::Subject;
use crate::data::{self, Profile};
use crate::expressions::case;
use crate::forms::FORMS;
use fastrand::Rng;
use fusion::DataType::{self, *};
use fusion::{Expr, Field, Options, Plan, Query, Scalar};

const MONEY: DataType = Decimal { precision: 9, scale: 2 };
const TESTS: [&str; 7] =
    ["equal", "equal", "not_equal", "less", "less_or_equal", "greater", "greater_or_equal"];

case!(steps [ansi, legacy] {
    from t { x: Option<i64>, y: i32 };
    select {
        a: if x < -7 { quotient(x, 3) + 1 } else if x < -3 { quotient(x, -1) + 2 }
            else if x < 0 { quotient(x, 9) + 3 } else if x < 2 { quotient(x, 0) + 4 }
            else if x < 5 { quotient(x, 2) + 5 } else if x < 1000 { quotient(x, 7) + 6 } else { 9 },
        b: if y == 1 { "one" } else if y == 2 { "a name that is long" } else if y == 3 { "" }
            else if y == -4 { "four" } else if y == 5 { "five" } else if y == 2 { "never" }
            else { "another long name" },
    }
});

struct Generator {
    random: Rng,
    options: Options,
    subject: Expr,
}

impl Generator {
    fn literal(&mut self, of: DataType) -> Expr {
        let make = if self.random.u8(..5) == 0 { data::extreme } else { data::small };
        Expr::literal(make(of, &mut self.random), of).unwrap()
    }

    fn call(&self, name: &str, args: Vec<Expr>) -> Expr {
        Expr::call(name, args, self.options).unwrap()
    }

    fn comparison(&mut self) -> Expr {
        let mut args = vec![self.subject.clone(), self.literal(self.subject.data_type())];
        self.random.shuffle(&mut args);
        let name = self.random.choice(TESTS).unwrap();
        self.call(name, args)
    }

    fn condition(&mut self) -> Expr {
        let (of, parts) = (self.subject.data_type(), vec![self.comparison(), self.comparison()]);
        match self.random.u8(..40) {
            0 => self.call("is_null", vec![self.subject.clone()]),
            1 => self.call("not", vec![self.call("or", parts)]),
            2..5 => {
                let list = Vec::from_iter((0..12).map(|_| self.literal(of)));
                self.call("in", [vec![self.subject.clone()], list].concat())
            }
            5..15 => self.call("and", parts),
            15..17 => self.comparison(),
            _ => {
                let literal = self.literal(of);
                self.call("equal", vec![self.subject.clone(), literal])
            }
        }
    }

    fn value(&mut self, of: DataType, function: &str) -> Expr {
        let (literal, column) = (self.literal(of), Expr::column(1, of));
        match self.random.u8(..10) {
            0 => Expr::null(of),
            1 => column,
            2..7 if of.is_numeric() => {
                Expr::call_as(function, vec![column, literal], of, self.options).unwrap()
            }
            _ => literal,
        }
    }
}

#[test]
fn random_cases() {
    let (seeds, mut searches) = (60, 0);
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let tested = random.choice([Int8, Int16, Int32, Int64, Date, Timestamp, MONEY]).unwrap();
        let wide = Decimal { precision: 30, scale: 4 };
        let of =
            random.choice([Boolean, Int8, Int64, Float32, Float64, MONEY, wide, String]).unwrap();
        let function = random.choice(["add", "multiply", "divide", "remainder"]).unwrap();
        let options = random.choice([Options::ANSI, Options::LEGACY, Options::TRY]).unwrap();
        let fields = vec![Field::new("x", tested, random.bool()), Field::new("y", of, true)];
        let rows = [Profile::SmallWithNulls, Profile::Extreme]
            .map(|profile| data::rows(&fields, profile, 200, &mut random));
        let (arms, subject) = (random.usize(8..60), Expr::column(0, tested));
        let mut make = Generator { random, options, subject };
        let mut args =
            Vec::from_iter((0..arms).flat_map(|_| [make.condition(), make.value(of, function)]));
        args.push(make.value(of, function));
        let plan = Plan::scan("t", fields).project(vec![("v".into(), make.call("case", args))]);
        let query = Query::new(plan.unwrap(), vec![]).unwrap();
        searches +=
            u64::from(fusion::jit::compile(&query).unwrap().explain().contains("interval_of"));
        let subject = Subject::jit(query);
        rows.into_iter().for_each(|rows| subject.matches_on(rows, &FORMS));
    }
    assert!(searches > seeds * 3 / 4, "{searches}");
}

#[test]
fn bounds_at_the_ends_of_the_type_and_close_together() {
    let number = |value: i64| Expr::literal(Scalar::Int(value.into()), Int64).unwrap();
    let near = |middle: i64| (-20..20).map(move |step| middle.saturating_add(step * 2));
    let bounds = Vec::from_iter([i64::MIN, -1 << 40, 0, i64::MAX].into_iter().flat_map(near));
    let arm = |(arm, &bound): (usize, &i64)| {
        let args = vec![Expr::column(0, Int64), number(bound)];
        [Expr::call("less", args, Options::ANSI).unwrap(), number(arm as i64)]
    };
    let args = bounds.iter().enumerate().flat_map(arm).chain([number(-1)]).collect();
    let case = Expr::call("case", args, Options::ANSI).unwrap();
    let plan =
        Plan::scan("t", vec![Field::new("x", Int64, false)]).project(vec![("v".into(), case)]);
    let values = bounds.iter().flat_map(|at| [-1, 0, 1].map(|step| [at.saturating_add(step)]));
    Subject::jit(Query::new(plan.unwrap(), vec![]).unwrap())
        .matches_on(data::integers(values), &FORMS);
}

#[test]
fn a_case_that_is_never_null_is_searched_although_its_subject_may_be() {
    let number = |value: i64| Expr::literal(Scalar::Int(value.into()), Int64).unwrap();
    let arm = |arm: i64| {
        let args = vec![Expr::column(0, Int64), number(3 * arm - 9)];
        [Expr::call("less", args, Options::ANSI).unwrap(), number(arm * arm)]
    };
    let case =
        Expr::call("case", (0..7).flat_map(arm).chain([number(-1)]).collect(), Options::ANSI);
    let plan = Plan::scan("t", vec![Field::new("x", Int64, true)]);
    let query =
        Query::new(plan.project(vec![("v".into(), case.unwrap())]).unwrap(), vec![]).unwrap();
    assert!(fusion::jit::compile(&query).unwrap().explain().contains("interval_of"));
    Subject::jit(query).matches_reference();
}
