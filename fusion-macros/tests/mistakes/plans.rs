use fusion::{Inputs, Pipeline};

fusion::include_substrait!(struct NoPlan, "Cargo.toml");
fusion::include_substrait!(NoStruct, "Cargo.toml");

fn main() {
    let missing = fusion::include_substrait!("missing.json");
    let _ = (missing.run(Inputs::new(), 1), NoPlan.run(Inputs::new(), 1));
}
