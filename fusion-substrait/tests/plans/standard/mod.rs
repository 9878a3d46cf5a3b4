//! The specification's own test cases for its functions. Each must pass, or be refused by name.

mod values;

use fusion::{Error, Inputs, Progress, Result, Scalar};
use serde_json::{Value, json};
use std::{collections::BTreeMap, path::Path};
use substrait_extensions::testcases::TESTCASES;
use values::{literal, split, type_named};

/// Rows whose variance the cases miscalculate. The sums of squared deviations are 70, 6250 and 12.1.
const ERRATA: &[&str] = &[
    "((-5.0), (-3.0), (-1.0), (1.0), (3.0), (5.0))",
    "((0.0), (100.0), (50.0), (25.0), (75.0))",
    "((1.1), (2.2), (3.3), (4.4), (5.5))",
];

/// One line of a test file.
#[derive(Default)]
struct Case<'a> {
    /// The table of an aggregate or a window: the text of each value of its one column.
    rows: Option<Vec<&'a str>>,
    column_type: &'a str,
    function: &'a str,
    arguments: Vec<&'a str>,
    options: Vec<&'a str>,
    expected: &'a str,
}

fn within(text: &str) -> &str {
    let text = text.trim();
    &text[1..text.len() - 1]
}

/// The values of `((1), (2))` or of `(1, 2)`.
fn items(list: &str) -> Vec<&str> {
    let items = split(within(list), ",").into_iter().map(|item| item.trim_matches(['(', ')']));
    items.filter(|item| !item.is_empty()).collect()
}

impl<'a> Case<'a> {
    /// `definition` is the last `DEFINE` line.
    fn parse(line: &'a str, definition: Option<&'a str>, is_aggregate: bool) -> Self {
        let [call, expected] = split(split(line, " #")[0], " = ")[..] else { panic!("{line}") };
        let mut case = Case { expected, ..Case::default() };
        for part in split(call, " ") {
            match part.find('(') {
                _ if part.starts_with('[') => case.options = split(within(part), ","),
                Some(0) => case.rows = Some(items(part)),
                Some(at) => {
                    (case.function, case.arguments) = (&part[..at], split(within(&part[at..]), ","))
                }
                None => {}
            }
        }
        if let Some((head, rows)) = definition.and_then(|line| line.split_once(" = ")) {
            (case.column_type, case.rows) =
                (within(&head[head.find('(').unwrap()..]), Some(items(rows)));
        }
        case.arguments.retain(|argument| !argument.is_empty());
        for argument in
            case.arguments.iter_mut().filter(|own| is_aggregate && !own.ends_with("enum"))
        {
            let (values, of) = argument.rsplit_once("::").unwrap();
            case.rows.get_or_insert_with(|| items(values));
            (case.column_type, *argument) = (of, "col0");
        }
        case
    }

    fn call(&self) -> Value {
        let argument = |text: &&str| match text.rsplit_once("::") {
            Some((word, "enum")) => json!({"enum": word}),
            Some((value, of)) => json!({"value": {"literal": literal(value, of)}}),
            None => json!({"value": crate::build::field(0)}),
        };
        let option = |text: &&str| {
            let (name, value) = text.split_once(':').unwrap();
            json!({"name": name, "preference": [value]})
        };
        json!({
            "arguments": self.arguments.iter().map(argument).collect::<Vec<_>>(),
            "options": self.options.iter().map(option).collect::<Vec<_>>(),
            "outputType": self.expected.rsplit_once("::").map(|(_, of)| type_named(of)),
        })
    }

    fn run(&self, kind: &str, urn: &str) -> Result<Vec<Scalar>> {
        let input = match &self.rows {
            Some(rows) => table(rows, self.column_type),
            None => table(&["0"], "i32"),
        };
        let project = |expression| json!({"project": {"common": {"emit": {"outputMapping": [1]}}, "input": input, "expressions": [expression]}});
        let relation = match kind {
            "AGGREGATE" => {
                json!({"aggregate": {"input": input, "measures": [{"measure": self.call()}]}})
            }
            "WINDOW" => project(json!({"windowFunction": self.call()})),
            _ => project(json!({"scalarFunction": self.call()})),
        };
        column(json!({
            "extensionUrns": [{"urn": urn}],
            "extensions": [{"extensionFunction": {"name": self.function}}],
            "relations": [{"rel": relation}],
        }))
    }

    fn accepts(&self, outcome: &Result<Vec<Scalar>>) -> bool {
        let (Some((values, of)), Ok(given)) = (self.expected.rsplit_once("::"), outcome) else {
            let is_data_error = matches!(outcome, Err(Error::Data { .. }));
            return match self.expected {
                "<!UNDEFINED>" => is_data_error || outcome.is_ok(),
                expected => is_data_error && expected == "<!ERROR>",
            };
        };
        let values = if values.starts_with('(') { items(values) } else { vec![values] };
        let expected = column(json!({"relations": [{"rel": table(&values, of)}]})).unwrap();
        // The cases give floats to fewer digits than they have.
        let tolerance = if of.starts_with("fp32") { 1e-6 } else { 1e-13 };
        let same = |pair: (&Scalar, &Scalar)| match pair {
            (Scalar::Float(a), Scalar::Float(b)) if a.is_nan() || b.is_nan() => {
                a.is_nan() == b.is_nan()
            }
            (Scalar::Float(a), Scalar::Float(b)) => a == b || (a / b - 1.0).abs() < tolerance,
            (a, b) => a == b,
        };
        given.len() == expected.len() && given.iter().zip(&expected).all(same)
    }
}

fn table(values: &[&str], of: &str) -> Value {
    let rows: Vec<_> = values.iter().map(|value| json!({"fields": [literal(value, of)]})).collect();
    let schema = json!({"names": ["col0"], "struct": {"types": [type_named(of)]}});
    json!({"read": {"baseSchema": schema, "virtualTable": {"values": rows}}})
}

fn column(plan: Value) -> Result<Vec<Scalar>> {
    let mut driver = fusion::jit::compile(&crate::build::convert(&plan)?)?.start(Inputs::new())?;
    let mut values = Vec::new();
    loop {
        match driver.step()? {
            Progress::Done => return Ok(values),
            Progress::Working => {}
            Progress::Batch(batch) => {
                values.extend((0..batch.rows).map(|row| batch.columns[0].get(row)))
            }
        }
    }
}

#[test]
fn each_case_passes_or_is_refused() {
    // For each function: how many cases pass, and the refusals of the others.
    let mut functions = BTreeMap::<&str, (usize, Vec<String>)>::new();
    let (mut wrong, mut errata) = (Vec::new(), 0);
    // These two families are about lists and an extension of types, and neither is accepted.
    let is_read = |path: &Path| !path.ends_with("list") && !path.ends_with("arithmetic_unsigned");
    for folder in TESTCASES.dirs().filter(|folder| is_read(folder.path())) {
        for file in folder.files() {
            let text = file.contents_utf8().unwrap();
            let header = |key| text.lines().find_map(|line| line.strip_prefix(key)).unwrap();
            let kind = header("### SUBSTRAIT_").split('_').next().unwrap();
            let (urn, mut definition) = (header("### SUBSTRAIT_INCLUDE: "), None);
            for line in
                text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
            {
                if line.starts_with("DEFINE") {
                    definition = Some(line);
                    continue;
                }
                let case = Case::parse(line, definition, kind == "AGGREGATE");
                let (passed, refused) = functions.entry(case.function).or_default();
                match case.run(kind, urn) {
                    Err(Error::Unsupported(what)) => refused.push(format!("{line}: {what}")),
                    outcome if case.accepts(&outcome) => *passed += 1,
                    Ok(_) if ERRATA.iter().any(|rows| line.starts_with(rows)) => errata += 1,
                    outcome => wrong.push(format!("{line} gave {outcome:?}")),
                }
            }
        }
    }
    functions.retain(|_, (passed, _)| *passed > 0);
    let refused: Vec<_> = functions.values().flat_map(|(_, refused)| refused.clone()).collect();
    println!("{}", refused.join("\n"));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    let passed: usize = functions.values().map(|(passed, _)| passed).sum();
    let summary = format!(
        "{} of the accepted functions have cases. Of those cases {passed} pass, {errata} miscalculate a variance, and {} are refused",
        functions.len(),
        refused.len()
    );
    assert!(include_str!("../../../../docs/substrait.md").contains(&summary), "{summary}");
}
