//! `cargo xtask test`, `long`, `proof`, `fuzz`, `valgrind` and `lint`.

use anyhow::{Result, ensure};

use crate::project::{Project, Run, announce};
use crate::versions::Spark;
use crate::{frontends, install, plugin, release};

/// Selects the DataFusion binding, which has a workspace of its own.
const DATAFUSION: &str = "--manifest-path bindings/datafusion/Cargo.toml";
/// The example that is a crate of its own.
const FLIGHT: &str = "--manifest-path examples/flight/Cargo.toml";

pub fn test(project: &Project) -> Result<()> {
    announce("Rust tests");
    project.build_for_tests()?;
    project.cargo("test --workspace --no-fail-fast").run()?;
    announce("Tests of the command, Python and C");
    frontends::test(project)?;
    announce("The Arrow Flight example");
    project.cargo(&format!("run {FLIGHT}")).run()?;
    announce("JVM tests");
    plugin::suite(project, Spark::DEFAULT, &project.library("debug")).run()?;
    plugin::smoke(project)
}

pub fn frontends(project: &Project) -> Result<()> {
    project.cargo("build --workspace --lib --bin fusion").run()?;
    frontends::test(project)
}

pub fn smoke(project: &Project) -> Result<()> {
    project.build_for_tests()?;
    plugin::smoke(project)
}

/// Building DataFusion takes too long for CI.
pub fn datafusion(project: &Project) -> Result<()> {
    project.cargo(&format!("test {DATAFUSION} -- --show-output")).run()
}

/// The suites that take too long for CI.
pub fn long(project: &Project) -> Result<()> {
    for level in ["avx2", "baseline"] {
        announce(&format!("Rust tests with FUSION_CPU={level}"));
        project.cargo("test --release --workspace --lib --tests").env("FUSION_CPU", level).run()?;
    }
    let library = release::library(project)?;
    announce("JVM tests, with the long ones");
    plugin::suite(project, Spark::DEFAULT, &library).arg("-Dfusion.test.long=true").run()?;
    plugin::test_python(project)
}

/// Spark's own SQL test scripts, and 50,000 random queries, with and without Fusion.
pub fn proof(project: &Project) -> Result<()> {
    let mut tests = project.package_plugin(Spark::DEFAULT, &release::library(project)?);
    tests.arg(format!("-Dfusion.test.scripts={}", install::spark_tests(project)?.display()));
    tests.args(["-DmembersOnlySuites=dev.fusion.spark.proof", "-Dfusion.test.rounds=250"]).run()
}

/// The tests that damage pages, plans and shuffle blocks, on a hundred times as many inputs.
pub fn fuzz(project: &Project) -> Result<()> {
    let tests = "test --release --workspace --lib --tests -- changed_bytes damage_is_an_error";
    project.cargo(tests).env("FUSION_TEST_ROUNDS", "100").run()
}

/// The Rust tests under valgrind, which also sees the JIT's code, and hides AVX-512.
pub fn valgrind(project: &Project) -> Result<()> {
    let runner = "target.'cfg(unix)'.runner=['valgrind','--quiet','--error-exitcode=1']";
    project.cargo(&format!("test --release --workspace --lib --tests --config {runner}")).run()
}

pub fn lint(project: &Project) -> Result<()> {
    announce("rustfmt");
    project.cargo("fmt --all --check").run()?;
    project.cargo(&format!("fmt {DATAFUSION} --check")).run()?;
    project.cargo(&format!("fmt --check {FLIGHT}")).run()?;
    announce("clippy");
    project.cargo("clippy --workspace --all-targets --all-features -- --deny warnings").run()?;
    project.cargo(&format!("clippy {DATAFUSION} --all-targets -- --deny warnings")).run()?;
    project.cargo(&format!("clippy {FLIGHT} -- --deny warnings")).run()?;
    announce("rustdoc");
    let documentation = "doc --workspace --lib --no-deps --all-features";
    project.cargo(documentation).env("RUSTDOCFLAGS", "--deny warnings").run()?;
    announce("Dependencies of a program that uses only the macro");
    let tree = "tree --package fusion --no-default-features --edges normal,build --format {lib}";
    let tree = project.cargo(tree).read()?;
    ensure!(!tree.contains("cranelift"), "without features, fusion needs Cranelift:\n{tree}");
    announce("The C header");
    frontends::check_header(project)?;
    announce("scalafmt");
    project.maven("spark-shim", "--quiet spotless:check").run()?;
    let python = install::python(project)?;
    for tool in ["ruff format --check", "ruff check", "mypy"] {
        announce(tool);
        project.command(&python, &format!("-m {tool}")).run()?;
    }
    Ok(())
}
