//! All the expressions of one pipeline as a graph, in which equal ones are one node.
//!
//! Loops have no branches, so every node is computed for every row. What a branch would have
//! prevented is an error. So a call that can fail has a guard: a boolean node that is true for the
//! rows on which Spark would evaluate the call.

use super::SlotInfo;
use crate::functions::{Call, Order};
use crate::{DataType, Expr, ExprKind, Function, Options, Result, Scalar, ZeroDivisor};
use foldhash::HashMap;

/// A position in [`Graph::nodes`]. A node comes after those that it uses.
pub(super) type Id = usize;

/// Where a call is evaluated. `None` is every row that the filters have kept.
type Guard = Option<Id>;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// Filled by the source or by a step. The number only tells such nodes apart.
    Given(usize),
    Literal(Scalar, DataType),
    Parameter(usize),
    Call {
        call: Call,
        args: Vec<Id>,
        guard: Guard,
    },
    /// `body` is a position in [`Graph::bodies`].
    Transform {
        body: usize,
        args: Vec<Id>,
        guard: Guard,
    },
}

/// What a transform does to each element, as a graph of its own.
pub(super) struct Body {
    source: Expr,
    pub graph: Graph,
    pub inputs: usize,
    pub result: Id,
}

pub(super) struct Node {
    pub kind: Kind,
    pub info: SlotInfo,
}

impl Node {
    pub fn operands(&self) -> impl Iterator<Item = Id> + '_ {
        let (args, guard) = match &self.kind {
            Kind::Call { args, guard, .. } | Kind::Transform { args, guard, .. } => {
                (&args[..], *guard)
            }
            _ => (&[][..], None),
        };
        args.iter().copied().chain(guard)
    }
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub bodies: Vec<Body>,
    shared: HashMap<Kind, Id>,
}

impl Graph {
    fn intern(&mut self, kind: Kind, info: SlotInfo) -> Id {
        *self.shared.entry(kind).or_insert_with_key(|kind| {
            self.nodes.push(Node { kind: kind.clone(), info });
            self.nodes.len() - 1
        })
    }

    pub fn info(&self, id: Id) -> SlotInfo {
        self.nodes[id].info
    }

    pub fn given(&mut self, data_type: DataType, nullable: bool) -> Id {
        self.intern(
            Kind::Given(self.nodes.len()),
            SlotInfo { data_type, nullable, constant: false },
        )
    }

    pub fn literal(&mut self, value: Scalar, data_type: DataType) -> Id {
        let info = SlotInfo { data_type, nullable: value == Scalar::Null, constant: true };
        self.intern(Kind::Literal(value, data_type), info)
    }

    fn boolean(&mut self, value: bool) -> Id {
        self.literal(Scalar::Int(value.into()), DataType::Boolean)
    }

    pub fn as_literal(&self, id: Id) -> Option<&Scalar> {
        match &self.nodes[id].kind {
            Kind::Literal(value, _) => Some(value),
            _ => None,
        }
    }

    fn place(&mut self, call: Call, args: Vec<Id>, guard: Guard) -> Id {
        let can_fail = call.can_fail();
        let mut nullable: Vec<bool> = args.iter().map(|&arg| self.info(arg).nullable).collect();
        nullable.resize(call.args.len(), false);
        let constant = !can_fail && args.iter().all(|&arg| self.info(arg).constant);
        let info =
            SlotInfo { data_type: call.result, nullable: call.nullable(&nullable), constant };
        let mut kind = Kind::Call { call, args, guard: None };
        // A call that is made for every row anyway needs no guarded twin.
        if can_fail
            && !self.shared.contains_key(&kind)
            && let Kind::Call { guard: own, .. } = &mut kind
        {
            *own = guard;
        }
        self.intern(kind, info)
    }

    fn apply(
        &mut self,
        function: Function,
        args: Vec<Id>,
        result: DataType,
        options: Options,
        guard: Guard,
    ) -> Id {
        match (function.name(), &args[..]) {
            ("is_true", &[arg]) if !self.info(arg).nullable => return arg,
            (name @ ("is_null" | "is_not_null"), &[arg]) if !self.info(arg).nullable => {
                return self.boolean(name != "is_null");
            }
            ("cast", &[arg])
                if result == DataType::Int64
                    && let Some(Scalar::Int(value)) = self.as_literal(arg)
                    && self.info(arg).data_type == DataType::Boolean =>
            {
                return self.literal(Scalar::Int(*value), result);
            }
            _ => {}
        }
        let literals = args.iter().map(|&arg| self.as_literal(arg).cloned()).collect();
        let types = args.iter().map(|&arg| self.info(arg).data_type).collect();
        self.place(Call { function, args: types, literals, result, options }, args, guard)
    }

    /// Calls a boolean function that cannot fail.
    pub fn test(&mut self, name: &str, args: &[Id]) -> Result<Id> {
        Ok(self.apply(
            Function::named(name)?,
            args.to_vec(),
            DataType::Boolean,
            Options::ANSI,
            None,
        ))
    }

    /// Adds an expression over an input whose columns are the nodes `columns`.
    pub fn add(&mut self, expr: &Expr, columns: &[Id]) -> Result<Id> {
        Adder { graph: self, columns, added: HashMap::default() }.add(expr, None)
    }

    pub fn add_all<'a>(
        &mut self,
        exprs: impl IntoIterator<Item = &'a Expr>,
        columns: &[Id],
    ) -> Result<Vec<Id>> {
        let mut adder = Adder { graph: self, columns, added: HashMap::default() };
        exprs.into_iter().map(|expr| adder.add(expr, None)).collect()
    }
}

struct Adder<'a> {
    graph: &'a mut Graph,
    columns: &'a [Id],
    added: HashMap<(usize, Guard), Id>,
}

impl Adder<'_> {
    fn add(&mut self, expr: &Expr, guard: Guard) -> Result<Id> {
        let (data_type, guard) = (expr.data_type(), guard.filter(|_| expr.can_fail()));
        let known = |guard| self.added.get(&(expr.address(), guard)).copied();
        if let Some(id) = known(None).or(known(guard)) {
            return Ok(id);
        }
        let id = match expr.kind() {
            ExprKind::Column(position) => self.columns[*position],
            ExprKind::Literal(value) => self.graph.literal(value.clone(), data_type),
            ExprKind::Parameter(position) => self.graph.intern(
                Kind::Parameter(*position),
                SlotInfo { data_type, nullable: true, constant: true },
            ),
            ExprKind::Call(function, args, options) => {
                self.add_call(*function, args, data_type, *options, guard)?
            }
            ExprKind::Transform(args, body) => {
                let body = self.add_body(args, body)?;
                let args = args.iter().map(|arg| self.add(arg, guard)).collect::<Result<_>>()?;
                let info = SlotInfo { data_type, nullable: true, constant: false };
                self.graph.intern(Kind::Transform { body, args, guard }, info)
            }
        };
        self.added.insert((expr.address(), guard), id);
        Ok(id)
    }

    fn add_body(&mut self, args: &[Expr], source: &Expr) -> Result<usize> {
        let (inputs, bodies) = (Expr::transform_inputs(args)?, &mut self.graph.bodies);
        let is_same = |known: &Body| {
            let types = known.graph.nodes[..known.inputs].iter().map(|node| node.info.data_type);
            known.source == *source && types.eq(inputs.iter().map(|input| input.data_type))
        };
        if let Some(known) = bodies.iter().position(is_same) {
            return Ok(known);
        }
        let mut graph = Graph::default();
        let columns: Vec<Id> =
            inputs.iter().map(|input| graph.given(input.data_type, input.nullable)).collect();
        let result = graph.add(&crate::passes::fold(source)?, &columns)?;
        bodies.push(Body { source: source.clone(), graph, inputs: inputs.len(), result });
        Ok(bodies.len() - 1)
    }

    /// The rows of `guard` for which `condition` is true too.
    fn narrow(&mut self, guard: Guard, condition: Id) -> Result<Guard> {
        match guard {
            _ if self.graph.as_literal(condition) == Some(&Scalar::Int(1)) => Ok(guard),
            Some(outer) => self.graph.test("and", &[outer, condition]).map(Some),
            None => Ok(Some(condition)),
        }
    }

    /// Adds an expression that is evaluated only where `condition` gives true.
    fn add_where(
        &mut self,
        expr: &Expr,
        guard: Guard,
        condition: impl FnOnce(&mut Graph) -> Result<Id>,
    ) -> Result<Id> {
        if !expr.can_fail() {
            return self.add(expr, None);
        }
        let condition = condition(self.graph)?;
        let guard = self.narrow(guard, condition)?;
        self.add(expr, guard)
    }

    fn add_call(
        &mut self,
        function: Function,
        args: &[Expr],
        result: DataType,
        options: Options,
        guard: Guard,
    ) -> Result<Id> {
        let ids = match function.order() {
            _ if function.name() == "case" => return self.add_case(function, args, guard),
            _ if matches!(function.name(), "in" | "interval_of" | "pick") => {
                // The list stays in the call, however long it is.
                let value = self.add(&args[0], guard)?;
                return Ok(self.graph.place(
                    Call::new(function, args, result, options),
                    vec![value],
                    guard,
                ));
            }
            // Even a value that is never NULL must be computed, if that can fail.
            _ if matches!(function.name(), "is_null" | "is_not_null") && args[0].can_fail() => {
                let value = self.add(&args[0], guard)?;
                let call = Call::new(function, args, result, options);
                return Ok(self.graph.place(call, vec![value], guard));
            }
            Order::UntilDecided => return self.add_chain(function, args, guard),
            Order::All => args.iter().map(|arg| self.add(arg, guard)).collect::<Result<_>>()?,
            Order::UntilNull => {
                let (mut ids, mut reached) = (Vec::new(), guard);
                for (position, arg) in args.iter().enumerate() {
                    ids.push(self.add(arg, reached)?);
                    if args[position + 1..].iter().any(Expr::can_fail) {
                        let present = self.graph.test("is_not_null", &ids[position..])?;
                        reached = self.narrow(reached, present)?;
                    }
                }
                ids
            }
            Order::DivisorFirst => {
                let divisor = self.add(&args[1], guard)?;
                let dividend = self.add_where(&args[0], guard, |graph| {
                    if options.zero_divisor != ZeroDivisor::Null {
                        return graph.test("is_not_null", &[divisor]);
                    }
                    let of = args[1].data_type();
                    let zero = graph.literal(
                        if of.is_float() { Scalar::Float(0.0) } else { Scalar::Int(0) },
                        of,
                    );
                    let nonzero = graph.test("not_equal", &[divisor, zero])?;
                    graph.test("is_true", &[nonzero])
                })?;
                vec![dividend, divisor]
            }
        };
        Ok(self.graph.apply(function, ids, result, options, guard))
    }

    /// Adds AND, OR or COALESCE two arguments at a time, so that a long one can be cut anywhere.
    fn add_chain(&mut self, function: Function, args: &[Expr], guard: Guard) -> Result<Id> {
        let mut so_far = self.add(&args[0], guard)?;
        for arg in &args[1..] {
            let next = self.add_where(arg, guard, |graph| {
                let decides = match function.name() {
                    "coalesce" => return graph.test("is_null", &[so_far]),
                    "and" => graph.test("not", &[so_far])?,
                    _ => so_far,
                };
                let decided = graph.test("is_true", &[decides])?;
                graph.test("not", &[decided])
            })?;
            so_far = self.graph.apply(
                function,
                vec![so_far, next],
                arg.data_type(),
                Options::ANSI,
                None,
            );
        }
        Ok(so_far)
    }

    /// Adds a CASE an arm at a time: each value replaces the last where no arm has been taken yet.
    fn add_case(&mut self, case: Function, args: &[Expr], guard: Guard) -> Result<Id> {
        let (mut so_far, mut open): (Option<Id>, Guard) = (None, None);
        for arm in args.chunks(2) {
            let reached = match open {
                Some(open) if arm.iter().any(Expr::can_fail) => self.narrow(guard, open)?,
                _ => guard,
            };
            let (mut value, mut still_open) = (self.add(&arm[0], reached)?, open);
            if let [_, then] = arm {
                let taken = self.graph.test("is_true", &[value])?;
                value = self.add_where(then, reached, |_| Ok(taken))?;
                let passed = self.graph.test("not", &[taken])?;
                still_open = Some(self.narrow(open, passed)?.unwrap_or(passed));
            }
            if let (Some(earlier), Some(open)) = (so_far, open) {
                value = self.graph.apply(
                    case,
                    vec![open, value, earlier],
                    args[args.len() - 1].data_type(),
                    Options::ANSI,
                    None,
                );
            }
            (so_far, open) = (Some(value), still_open);
        }
        Ok(so_far.unwrap_or_default())
    }
}
