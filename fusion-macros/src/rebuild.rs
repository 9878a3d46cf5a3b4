//! Writes the builder calls that make a query again, so that nothing reaches the JIT unchecked.

use fusion_core::window::{Edge, WindowColumn, WindowLayout};
use fusion_core::{DataType, Expr, ExprKind, Field, Measure, Operator, Options, Plan, Query};
use fusion_core::{Join, JoinKey, Scalar, SortOrder};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use std::collections::HashMap;
use std::fmt::Debug;

/// The body of a function that returns `Result<Query>`.
pub fn query(query: &Query) -> TokenStream {
    let mut writer = Writer::default();
    let (plan, parameters) = (writer.plan(query.plan()), fields(query.parameters()));
    let statements = writer.statements;
    quote!(#(#statements)* Query::new(#plan, #parameters))
}

#[derive(Default)]
struct Writer {
    statements: Vec<TokenStream>,
    /// The variable of each call, by its address, so that a shared one is written once.
    calls: HashMap<*const ExprKind, Ident>,
}

impl Writer {
    fn define(&mut self, value: TokenStream) -> Ident {
        let name = format_ident!("part{}", self.statements.len());
        self.statements.push(quote!(let #name = #value;));
        name
    }

    fn plan(&mut self, plan: &Plan) -> Ident {
        let inputs: Vec<Ident> = plan.inputs().iter().map(|input| self.plan(input)).collect();
        let input = inputs.first();
        let built = match plan.operator() {
            Operator::Scan(table) => {
                let columns = fields(plan.schema());
                quote!(Plan::scan(#table, #columns))
            }
            Operator::Filter(predicate) => {
                let predicate = self.expr(predicate);
                quote!(#input.filter(#predicate)?)
            }
            Operator::Project(columns) => {
                let columns = self.named(plan, columns);
                quote!(#input.project(#columns)?)
            }
            Operator::Aggregate { keys, measures, may_repeat } => {
                let method = if *may_repeat { quote!(pre_aggregate) } else { quote!(aggregate) };
                let keys = self.named(plan, keys);
                let measures = measures.iter().map(|measure| self.measure(measure));
                quote!(#input.#method(#keys, vec![#(#measures),*])?)
            }
            Operator::Sort { keys, limit } => {
                let keys = keys.iter().map(|(key, order)| {
                    let (key, order) = (self.expr(key), sort_order(*order));
                    quote!((#key, #order))
                });
                let limit = limit.iter();
                quote!(#input.sort(vec![#(#keys),*])? #(.limit(0, Some(#limit))?)*)
            }
            Operator::Limit { offset, count } => {
                let count = count.map_or(quote!(None), |count| quote!(Some(#count)));
                quote!(#input.limit(#offset, #count)?)
            }
            Operator::Join { join, .. } => {
                let (join, right) = (self.join(join), inputs.last());
                quote!(#input.join(#right, #join)?)
            }
            Operator::Unnest { .. } => quote!(compile_error!("the macro has no nested types")),
            Operator::OneRow => quote!(Plan::one_row()),
            Operator::Union => quote!(Plan::union(vec![#(#inputs),*])?),
            Operator::Expand(projections) => {
                let projections = projections.iter().map(|columns| self.named(plan, columns));
                quote!(#input.expand(vec![#(#projections),*])?)
            }
            Operator::Window(layout) => {
                let layout = window(layout);
                quote!(#input.with_window_columns(#layout)?)
            }
        };
        self.define(built)
    }

    fn join(&mut self, Join { kind, keys, condition, build, keeps_order }: &Join) -> TokenStream {
        let (kind, build) = (variant(kind), variant(build));
        let condition = condition.as_ref().map(|condition| self.expr(condition));
        let condition = condition.map_or(quote!(None), |condition| quote!(Some(#condition)));
        let keys = keys.iter().map(|JoinKey { left, right, null_safe }| {
            let (left, right) = (self.expr(left), self.expr(right));
            quote!(JoinKey { left: #left, right: #right, null_safe: #null_safe })
        });
        quote!(Join {
            kind: JoinKind::#kind,
            keys: vec![#(#keys),*],
            condition: #condition,
            build: Side::#build,
            keeps_order: #keeps_order,
        })
    }

    fn named(&mut self, plan: &Plan, columns: &[Expr]) -> TokenStream {
        let columns = plan.schema().iter().zip(columns).map(|(Field { name, .. }, value)| {
            let value = self.expr(value);
            quote!((String::from(#name), #value))
        });
        quote!(vec![#(#columns),*])
    }

    fn measure(&mut self, measure: &Measure) -> TokenStream {
        let (name, function) = (measure.name(), variant(measure.function()));
        let (args, options) = (self.list(measure.args()), options(measure.options()));
        let (make, result) = match measure.merges() {
            true => (quote!(merge), vec![data_type(measure.result_type())]),
            false => (quote!(new), vec![]),
        };
        let condition = measure.condition().map(|condition| self.expr(condition)).into_iter();
        let partial = measure.is_partial().then(|| quote!(.partial()));
        quote! {
            Measure::#make(#name, AggregateFunction::#function, #args, #(#result,)* #options)?
                #(.filter(#condition))* #partial
        }
    }

    fn list(&mut self, items: &[Expr]) -> TokenStream {
        let items = items.iter().map(|item| self.expr(item));
        quote!(vec![#(#items),*])
    }

    fn expr(&mut self, expr: &Expr) -> TokenStream {
        let of = data_type(expr.data_type());
        match expr.kind() {
            ExprKind::Column(position) => quote!(Expr::column(#position, #of)),
            ExprKind::Parameter(position) => quote!(Expr::parameter(#position, #of)),
            ExprKind::Transform(..) => quote!(compile_error!("the macro has no nested types")),
            ExprKind::Literal(value) => {
                let value = scalar(value);
                quote!(Expr::literal(Scalar::#value, #of)?)
            }
            kind @ ExprKind::Call(function, args, edges) => {
                let address = std::ptr::from_ref(kind);
                if !self.calls.contains_key(&address) {
                    let (name, args, options) = (function.name(), self.list(args), options(*edges));
                    let variable = self.define(quote!(Expr::call_as(#name, #args, #of, #options)?));
                    self.calls.insert(address, variable);
                }
                let variable = &self.calls[&address];
                quote!(#variable.clone())
            }
        }
    }
}

/// The name of an enum's variant that has no fields.
pub fn variant(value: impl Debug) -> Ident {
    format_ident!("{}", format!("{value:?}"))
}

fn sort_order(SortOrder { descending, nulls_first }: SortOrder) -> TokenStream {
    quote!(SortOrder { descending: #descending, nulls_first: #nulls_first })
}

fn window(
    WindowLayout { partition_keys, order_keys, operands, columns }: &WindowLayout,
) -> TokenStream {
    let edge = |edge: Edge| match edge {
        Edge::Unbounded => quote!(Edge::Unbounded),
        Edge::Peers => quote!(Edge::Peers),
        Edge::Rows(offset) => quote!(Edge::Rows(#offset)),
        Edge::Value { key, bound, order } => {
            let order = sort_order(order);
            quote!(Edge::Value { key: #key, bound: #bound, order: #order })
        }
    };
    let columns = columns.iter().map(|column| match *column {
        WindowColumn::Place(place) => {
            let place = variant(place);
            quote!(WindowColumn::Place(Place::#place))
        }
        WindowColumn::Shift { operand, offset } => {
            quote!(WindowColumn::Shift { operand: #operand, offset: #offset })
        }
        WindowColumn::Accumulator { combine, operand, frame } => {
            let (combine, frame) = (variant(combine), frame.map(edge));
            quote!(WindowColumn::Accumulator {
                combine: Combine::#combine,
                operand: #operand,
                frame: [#(#frame),*],
            })
        }
    });
    quote!(WindowLayout {
        partition_keys: #partition_keys,
        order_keys: #order_keys,
        operands: #operands,
        columns: vec![#(#columns),*],
    })
}

fn fields(fields: &[Field]) -> TokenStream {
    let fields = fields.iter().map(|field| {
        let (name, of, nullable) = (&field.name, data_type(field.data_type), field.nullable);
        quote!(Field::new(#name, #of, #nullable))
    });
    quote!(vec![#(#fields),*])
}

fn data_type(of: DataType) -> TokenStream {
    if let Some((precision, scale)) = of.digits() {
        return quote!(DataType::Decimal { precision: #precision, scale: #scale });
    }
    let name = variant(of);
    quote!(DataType::#name)
}

fn options(Options { overflow, zero_divisor, rounding, nan, .. }: Options) -> TokenStream {
    let (overflow, zero_divisor) = (variant(overflow), variant(zero_divisor));
    let (rounding, nan) = (variant(rounding), variant(nan));
    quote!(Options {
        overflow: Overflow::#overflow,
        zero_divisor: ZeroDivisor::#zero_divisor,
        rounding: Rounding::#rounding,
        nan: Nan::#nan,
        host: None,
    })
}

fn scalar(value: &Scalar) -> TokenStream {
    match value {
        Scalar::Null => quote!(Null),
        Scalar::Int(value) => quote!(Int(#value)),
        Scalar::Float(value) => {
            let bits = value.to_bits();
            quote!(Float(f64::from_bits(#bits)))
        }
        Scalar::Bytes(bytes) => {
            let bytes = Literal::byte_string(bytes);
            quote!(Bytes(#bytes.to_vec()))
        }
    }
}
