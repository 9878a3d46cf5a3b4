//! The Rust expression of each operation.

use super::Emitter;
use crate::calls;
use crate::rebuild::variant;
use fusion_core::ir::{Binary, Foreign, Op, Pointer, Type, Unary, Value};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};

impl Emitter<'_> {
    pub fn compute(&self, value: Value) -> TokenStream {
        let of = self.routine.type_of(value);
        let (ty, is_set) = (rust(of), (of == Type::Bool).then(|| quote!(!= 0)));
        match self.routine.op(value) {
            Op::Constant(bits) => constant(bits, of),
            Op::Rows => quote!(rows as i64),
            Op::Load(column) => {
                let column = pointer(column);
                quote!(load(#column, row) #is_set)
            }
            Op::Read(cell) => {
                let address = self.address(cell, of);
                quote!(#address.read_unaligned() #is_set)
            }
            Op::Unary(op, a) => {
                let a = self.value(a);
                match (op, of.is_float()) {
                    (Unary::Not, _) => quote!(!#a),
                    (Unary::Negate, true) => quote!(-#a),
                    (Unary::Negate, false) => quote!(#a.wrapping_neg()),
                    (Unary::Abs, true) => quote!(#a.abs()),
                    (Unary::Abs, false) => quote!(#a.wrapping_abs()),
                    (Unary::Reinterpret, true) => quote!(f64::from_bits(#a as u64)),
                    (Unary::Reinterpret, false) => quote!(#a.to_bits() as i64),
                    (Unary::Convert, _) => quote!(#a as #ty),
                }
            }
            Op::Binary(op, a, b) => {
                binary(op, self.routine.type_of(a), &self.value(a), &self.value(b))
            }
            Op::Select(test, a, b) => {
                let [test, a, b] = [test, a, b].map(|operand| self.value(operand));
                quote!(select_unpredictable(#test, #a, #b))
            }
            Op::Call(helper, args) => {
                let args = args.map(|arg| {
                    let bits = self.routine.type_of(arg).is_float().then(|| quote!(.to_bits()));
                    let arg = self.value(arg);
                    quote!(#arg #bits as i128)
                });
                let helper = variant(helper);
                let result = quote!(Helper::#helper.call([#(#args),*]) as _);
                if of.is_float() { quote!(#ty::from_bits(#result)) } else { result }
            }
            Op::Foreign(Foreign::Argument(made, ..)) => self.value(made),
            Op::Foreign(Foreign::Call(function, calls, made)) => {
                let (mut args, mut last) = (Vec::new(), made);
                while let Op::Foreign(Foreign::Argument(before, value, valid)) =
                    self.routine.op(last)
                {
                    let (value, valid) = (self.value(value), self.value(valid));
                    args.insert(0, quote!((#value, #valid)));
                    last = before;
                }
                let (function, calls, made) =
                    (calls::entry(function as usize), pointer(calls), self.value(made));
                quote!(if #made { #function(#calls, #(#args),*) } else { nothing() })
            }
            Op::Foreign(Foreign::Result(call)) => returned(call).into_token_stream(),
        }
    }
}

/// The variable that holds the result of a call.
pub fn returned(call: Value) -> Ident {
    format_ident!("returned{}", call.0)
}

pub fn binary(op: Binary, operands: Type, a: &TokenStream, b: &TokenStream) -> TokenStream {
    match (op, operands.is_float()) {
        (Binary::Add, true) => quote!(#a + #b),
        (Binary::Subtract, true) => quote!(#a - #b),
        (Binary::Multiply, true) => quote!(#a * #b),
        (Binary::Divide, true) => quote!(#a / #b),
        (Binary::Add, false) => quote!(#a.wrapping_add(#b)),
        (Binary::Subtract, false) => quote!(#a.wrapping_sub(#b)),
        (Binary::Multiply, false) => quote!(#a.wrapping_mul(#b)),
        (Binary::Divide, false) => quote!(#a.wrapping_div(if #b == 0 { 1 } else { #b })),
        (Binary::Remainder, _) => quote!(#a.wrapping_rem(if #b == 0 { 1 } else { #b })),
        (Binary::And, _) => quote!(#a & #b),
        (Binary::Or, _) => quote!(#a | #b),
        (Binary::Xor, _) => quote!(#a ^ #b),
        (Binary::Min, _) => quote!(#a.min(#b)),
        (Binary::Max, _) => quote!(#a.max(#b)),
        // Clippy reports `==` on floats even in generated code.
        (Binary::Equal, true) => quote!(#a.eq(&#b)),
        (Binary::Equal, false) => quote!(#a == #b),
        (Binary::Less, _) => quote!(#a < #b),
        (Binary::LessOrEqual, _) => quote!(#a <= #b),
    }
}

pub fn constant(bits: i128, of: Type) -> TokenStream {
    let (ty, literal) = (rust(of), Literal::i128_unsuffixed(bits));
    let typed = |literal: Literal| quote!((#literal));
    match of {
        Type::Bool => (bits != 0).into_token_stream(),
        Type::F32 | Type::F64 => quote!(#ty::from_bits(#literal)),
        Type::I8 => typed(Literal::i8_suffixed(bits as i8)),
        Type::I16 => typed(Literal::i16_suffixed(bits as i16)),
        Type::I32 => typed(Literal::i32_suffixed(bits as i32)),
        Type::I64 => typed(Literal::i64_suffixed(bits as i64)),
        Type::I128 => typed(Literal::i128_suffixed(bits)),
    }
}

pub fn pointer(pointer: Pointer) -> Ident {
    format_ident!("p{}", pointer.0)
}

pub fn rust(of: Type) -> Ident {
    format_ident!("{}", of.to_string())
}

/// The Rust type of a value in memory, where a boolean is a byte.
pub fn stored(of: Type) -> Ident {
    if of == Type::Bool { format_ident!("u8") } else { rust(of) }
}
