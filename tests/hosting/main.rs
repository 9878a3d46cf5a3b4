//! What an engine that embeds Fusion does with it.

mod expressions;
mod pushing;
mod readers;
mod safety;
mod support;
mod tasks;
