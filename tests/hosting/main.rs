//! What an engine that embeds Fusion does with it.

mod expressions;
mod pushing;
mod readers;
mod reruns;
mod safety;
mod storage;
mod support;
mod tasks;
