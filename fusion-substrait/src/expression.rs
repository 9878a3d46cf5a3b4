//! Expressions, apart from the meanings of the standard functions.

use crate::extensions::Library;
use crate::literal::Interval;
use crate::relation::{Column, Relation};
use crate::{message::Message, plan::Converter, schema};
use fusion_core::{DataType, Error, Expr, Options, Result, Scalar, coerce, invalid, unsupported};

/// The arguments of a call, by kind.
#[derive(Default)]
pub struct Arguments {
    pub values: Vec<Expr>,
    /// Enum arguments, in upper case.
    pub words: Vec<String>,
    /// Interval literals, each with the number of values before it.
    pub intervals: Vec<(usize, Interval)>,
}

impl Converter<'_> {
    /// Reads the `Expression` in one field of `parent`.
    pub fn operand(
        &mut self,
        parent: &Message,
        field: &'static str,
        input: &Relation,
    ) -> Result<Expr> {
        self.expression(&parent.child(field, schema::EXPRESSION)?, input)
    }

    /// The same for a field that may be absent.
    pub fn optional_operand(
        &mut self,
        parent: &Message,
        field: &'static str,
        input: &Relation,
    ) -> Result<Option<Expr>> {
        parent.has(field).then(|| self.operand(parent, field, input)).transpose()
    }

    /// Reads the repeated `Expression` in one field of `parent`.
    pub fn operands(
        &mut self,
        parent: &Message,
        field: &'static str,
        input: &Relation,
    ) -> Result<Vec<Expr>> {
        let items = parent.children(field, schema::EXPRESSION)?;
        items.iter().map(|item| self.expression(item, input)).collect()
    }

    /// Reads an `Expression` that may select a whole struct.
    pub fn column(&mut self, expression: &Message, input: &Relation) -> Result<Column> {
        match expression.kind(&[])? {
            "selection" => self.select(&expression.child("selection", schema::REFERENCE)?, input),
            _ => self.expression(expression, input).map(Column::Value),
        }
    }

    fn expression(&mut self, expression: &Message, input: &Relation) -> Result<Expr> {
        let kind = expression.kind(&[])?;
        let open = |shape| expression.child(kind, shape);
        match kind {
            "literal" => self.literal(&open(schema::LITERAL)?),
            "scalar_function" => self.call(&open(schema::SCALAR_FUNCTION)?, input),
            "if_then" => self.if_then(&open(schema::IF_THEN)?, input),
            "switch_expression" => self.switch(&open(schema::SWITCH)?, input),
            "singular_or_list" => self.or_list(&open(schema::OR_LIST)?, input),
            "cast" => self.cast(&open(schema::CAST)?, input),
            "dynamic_parameter" => {
                let parameter = open(schema::PARAMETER)?;
                let declared = self.declared(&parameter.child("type", schema::TYPE)?)?;
                self.parameter(parameter.int("parameter_reference")?, declared.data_type)
            }
            "subquery" => self.subquery(&open(schema::SUBQUERY)?, input),
            "window_function" => self.window_call(&open(schema::WINDOW_CALL)?, input),
            "lambda" => Err(unsupported!("a lambda that is not the last argument of transform")),
            _ => self.select(&open(schema::REFERENCE)?, input)?.value(),
        }
    }

    fn call(&mut self, call: &Message, input: &Relation) -> Result<Expr> {
        let (library, name) = self.extensions.function(call)?;
        if (library, name) == (Library::Fusion, "transform") {
            return self.transform(call, input);
        }
        let arguments = self.arguments(call, input)?;
        if let Some(user) = self.extensions.user(name).filter(|_| library == Library::User) {
            return match self.output_type(call)? {
                Some(declared) if declared != user.result => {
                    Err(invalid!("{name} gives {}, not {declared}", user.result))
                }
                _ => user.call(arguments.only_values(name)?),
            };
        }
        if library == Library::Standard {
            return self.standard(call, name, &arguments);
        }
        let options = self.options(call, arguments.widest())?;
        match self.output_type(call)? {
            Some(result) => {
                let args = arguments.only_values(name)?;
                match Expr::call_as(name, args.clone(), result, options) {
                    Err(Error::Unsupported(_)) if options.host.is_some() => {
                        Expr::call_as("host", args, result, options)
                    }
                    call => call,
                }
            }
            None => Expr::call(name, arguments.only_values(name)?, options),
        }
    }

    /// Collects the arguments of a call. A struct gives one for each field.
    pub fn arguments(&mut self, call: &Message, input: &Relation) -> Result<Arguments> {
        let mut all = Arguments::default();
        self.add_arguments(call, input, &mut all)?;
        Ok(all)
    }

    fn add_arguments(
        &mut self,
        call: &Message,
        input: &Relation,
        all: &mut Arguments,
    ) -> Result<()> {
        let function = self.extensions.function(call)?;
        let mut expressions = call.children("args", schema::EXPRESSION)?;
        for argument in call.children("arguments", schema::ARGUMENT)? {
            match argument.kind(&[])? {
                "enum" => all.words.push(argument.text("enum")?.to_ascii_uppercase()),
                _ => expressions.push(argument.child("value", schema::EXPRESSION)?),
            }
        }
        for expression in &expressions {
            let literal = expression.optional("literal", schema::LITERAL)?;
            if let Some(interval) = literal.as_ref().map_or(Ok(None), Interval::of)? {
                all.intervals.push((all.values.len(), interval));
            } else if let Some(link) = self.chained(expression, function)? {
                self.add_arguments(&link, input, all)?;
            } else {
                all.values.extend_from_slice(self.column(expression, input)?.values()?);
            }
        }
        Ok(())
    }

    /// The next link of a chain of binary ANDs or ORs, which becomes one call of any length.
    fn chained<'m>(
        &self,
        argument: &Message<'m>,
        function: (Library, &str),
    ) -> Result<Option<Message<'m>>> {
        if !matches!(function, (Library::Standard, "and" | "or"))
            || argument.kind(&[])? != "scalar_function"
        {
            return Ok(None);
        }
        let call = argument.child("scalar_function", schema::SCALAR_FUNCTION)?;
        Ok((self.extensions.function(&call)? == function && !call.has("options")).then_some(call))
    }

    fn if_then(&mut self, of: &Message, input: &Relation) -> Result<Expr> {
        let clauses = of.children("ifs", schema::CLAUSE)?;
        // DataFusion writes the subject of `CASE x WHEN` as a first clause with no result.
        let (subject, clauses) = match clauses.split_first() {
            Some((first, rest)) if !first.has("then") => {
                (Some(self.operand(first, "if", input)?), rest)
            }
            _ => (None, &clauses[..]),
        };
        let tests = clauses.iter().map(|clause| self.operand(clause, "if", input));
        let tests = tests.collect::<Result<_>>()?;
        self.case(of, subject, tests, clauses, input)
    }

    fn switch(&mut self, of: &Message, input: &Relation) -> Result<Expr> {
        let (subject, clauses) =
            (self.operand(of, "match", input)?, of.children("ifs", schema::CLAUSE)?);
        let tests =
            clauses.iter().map(|clause| self.literal(&clause.child("if", schema::LITERAL)?));
        let tests = tests.collect::<Result<_>>()?;
        self.case(of, Some(subject), tests, &clauses, input)
    }

    /// Each of `tests` is a clause's condition, or else the value that `subject` must equal.
    fn case(
        &mut self,
        of: &Message,
        subject: Option<Expr>,
        tests: Vec<Expr>,
        clauses: &[Message],
        input: &Relation,
    ) -> Result<Expr> {
        let mut args = Vec::new();
        for (test, clause) in tests.into_iter().zip(clauses) {
            args.push(match &subject {
                Some(subject) => coerce("equal", vec![subject.clone(), test], Options::ANSI)?,
                None => test,
            });
            args.push(self.operand(clause, "then", input)?);
        }
        let last = args.last().ok_or_else(|| invalid!("a conditional has no clause"))?;
        args.push(match of.has("else") {
            true => self.operand(of, "else", input)?,
            false => Expr::null(last.data_type()),
        });
        coerce("case", args, Options::ANSI)
    }

    fn or_list(&mut self, of: &Message, input: &Relation) -> Result<Expr> {
        let mut args = vec![self.operand(of, "value", input)?];
        args.extend(self.operands(of, "options", input)?);
        if args.len() == 1 { Ok(Expr::boolean(false)) } else { coerce("in", args, Options::ANSI) }
    }
}

impl Arguments {
    /// A type of the kind that a call on these computes in: float, else decimal, else any.
    pub fn widest(&self) -> DataType {
        let types = self.values.iter().map(Expr::data_type);
        types.max_by_key(|of| (of.is_float(), of.is_decimal())).unwrap_or(DataType::Boolean)
    }

    /// The arguments of a function that takes nothing but values.
    pub fn only_values(self, function: &str) -> Result<Vec<Expr>> {
        match (&self.words[..], &self.intervals[..]) {
            ([], []) => Ok(self.values),
            ([word, ..], _) => Err(unsupported!("the argument {word} of {function}")),
            _ => Err(unsupported!("an interval as an argument of {function}")),
        }
    }
}

impl Converter<'_> {
    /// Reads a `FieldReference`.
    pub fn select(&self, reference: &Message, input: &Relation) -> Result<Column> {
        if reference.has("outer_reference") {
            return Err(unsupported!("a correlated subquery"));
        }
        let lambda = reference.optional("lambda_parameter_reference", schema::LAMBDA_REFERENCE)?;
        if lambda.map(|own| own.int::<u32>("steps_out")).transpose()? != self.in_lambda.then_some(0)
        {
            return Err(unsupported!("a reference across the bounds of a lambda"));
        }
        let first = reference.child("direct_reference", schema::SEGMENT)?;
        let mut step = first.child("struct_field", schema::STRUCT_FIELD)?;
        let mut column = input.column(step.int("field")?)?.clone();
        while let Some(next) = step.optional("child", schema::SEGMENT)? {
            step = next.child("struct_field", schema::STRUCT_FIELD)?;
            let at: usize = step.int("field")?;
            let missing =
                || invalid!("a reference to a nested field that its column does not have");
            column = Column::Value(match column {
                Column::Struct(fields) => fields.get(at).ok_or_else(missing)?.clone(),
                other => {
                    let whole = other.value()?;
                    let of = *whole
                        .data_type()
                        .fields()
                        .and_then(|all| all.get(at))
                        .ok_or_else(missing)?;
                    let at = Expr::literal(Scalar::Int(at as i128), DataType::Int32)?;
                    Expr::call_as("field", vec![whole, at], of, Options::ANSI)?
                }
            });
        }
        Ok(column)
    }
}
