//! Cargo builds the engine again whenever another choice of packages changes a feature of its
//! dependencies. This empty crate asks for the features that any of our programs adds, so all the
//! builds that name it share one build of the engine.
