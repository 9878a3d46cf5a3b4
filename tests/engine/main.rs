//! The whole engine, from a query to Arrow batches, on both emitters.

mod aggregates;
mod answers;
mod cases;
mod check;
mod data;
mod division;
mod errors;
mod expressions;
mod forms;
mod joins;
mod keyed;
mod large;
mod order;
mod planning;
mod properties;
mod reference;
mod rewrites;
mod scalar;
mod spill;
mod stages;
mod text;
mod threads;
mod variance;
