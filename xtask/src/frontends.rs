//! Tests of the command and of the bindings for Python and C, and the check of their packages.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::install;
use crate::project::{Project, Run, announce, empty_folder, shared_library};
use crate::release::Dist;

const HEADER: &str = "bindings/c/include/fusion.h";

/// What each of the README's examples prints, in one form or another.
const TOTALS: [&str; 4] = ["Lima", "700", "Oslo", "900"];

/// Tests what the debug build of the workspace has made.
pub fn test(project: &Project) -> Result<()> {
    let (python, built) = (install::data_libraries(project)?, project.target.join("debug"));
    let module = built.join("python");
    empty_folder(&module)?;
    fs::hard_link(built.join(shared_library("fusion_python")), module.join("fusion.abi3.so"))?;
    let mut tests = project.command(&python, "-m unittest discover tests/frontends");
    tests.env("FUSION_BUILD", built).env("PYTHONPATH", &module).run()?;
    let mut stubs = project.command(&python, "-m mypy.stubtest fusion");
    stubs.env("MYPYPATH", "bindings/python").env("PYTHONPATH", &module).run()
}

/// Writes the C header from the Rust source.
pub fn header(project: &Project) -> Result<()> {
    Ok(fs::write(project.root.join(HEADER), generated_header(project)?)?)
}

pub fn check_header(project: &Project) -> Result<()> {
    let is_current = fs::read_to_string(project.root.join(HEADER))? == generated_header(project)?;
    ensure!(is_current, "{HEADER} is out of date: run `cargo xtask header`");
    Ok(())
}

fn generated_header(project: &Project) -> Result<String> {
    let arguments = "--quiet --config bindings/c/cbindgen.toml bindings/c/src/lib.rs";
    project.command(install::cbindgen(project)?, arguments).read()
}

/// Runs the README's examples as a user would, outside the checkout and with debug builds.
pub fn packages(project: &Project) -> Result<()> {
    let folder = project.cache.join("packages");
    empty_folder(&folder)?;
    let dist = Dist { project, is_debug: true, folder: folder.join("dist") };
    dist.command()?;
    let wheel = dist.wheel()?;
    std::os::unix::fs::symlink(project.root.join("examples"), folder.join("examples"))?;

    announce("The README's command");
    let example = readme_block(project, "sh", "dist/fusion run")?;
    let lines: Vec<&str> = example.lines().filter(|line| line.starts_with("dist/")).collect();
    prints_totals(project.command("sh", "-ec").arg(lines.join("\n")).current_dir(&folder))?;

    announce("The README's Python, with the wheel in a new environment");
    project.command("python3", "-m venv").arg(folder.join("venv")).run()?;
    let python = folder.join("venv/bin/python");
    project.command(&python, "-m pip install --quiet pyarrow").arg(wheel).run()?;
    let example = readme_block(project, "python", "import fusion")?;
    prints_totals(project.command(&python, "-c").arg(example).current_dir(&folder))?;

    announce("The README's Rust, with the last commit by its git URL");
    let by_git = format!("fusion = {{ git = \"file://{}\" }}\n", project.root.display());
    run_rust_example(project, &folder.join("by-git"), &by_git)?;

    announce("The README's Rust, with the crates that `cargo package` makes");
    let mut from_packages =
        format!("fusion = \"{}\"\n\n[patch.crates-io]\n", env!("CARGO_PKG_VERSION"));
    for (name, path) in unpack_crates(project, &folder)? {
        from_packages += &format!("{name} = {{ path = {path:?} }}\n");
    }
    run_rust_example(project, &folder.join("from-packages"), &from_packages)
}

/// Packages each crate that may be published, and unpacks it in `folder`.
fn unpack_crates(project: &Project, folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let metadata = project.cargo("metadata --no-deps --format-version 1").read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array().context("cargo lists no packages")?.iter();
    let names: Vec<&str> = packages
        .filter(|it| it["publish"].is_null())
        .filter_map(|it| it["name"].as_str())
        .collect();
    let mut package = project.cargo("package --no-verify --allow-dirty");
    package.args(names.iter().flat_map(|name| ["--package", name])).run()?;
    let unpack = |name: &str| {
        let versioned = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let archive = project.target.join(format!("package/{versioned}.crate"));
        // Without -m the files would seem older than an earlier build of them.
        project.command("tar", "-xmzf").arg(archive).current_dir(folder).run()?;
        ensure!(folder.join(&versioned).join("LICENSE").is_file(), "{name} has no LICENSE");
        Ok((name.to_owned(), folder.join(versioned)))
    };
    names.into_iter().map(unpack).collect()
}

fn run_rust_example(project: &Project, folder: &Path, dependency: &str) -> Result<()> {
    fs::create_dir_all(folder.join("src"))?;
    let manifest = "[workspace]\n\n[package]\nname = \"readme\"\nedition = \"2024\"\n\n\
                    [profile.dev]\ndebug = false\n\n[dependencies]\n";
    fs::write(folder.join("Cargo.toml"), format!("{manifest}{dependency}"))?;
    fs::write(folder.join("src/main.rs"), readme_block(project, "rust", "fn main")?)?;
    prints_totals(project.cargo("run --quiet").current_dir(folder))
}

/// The README's first block of code in `language` that has `text`.
fn readme_block(project: &Project, language: &str, text: &str) -> Result<String> {
    let readme = fs::read_to_string(project.root.join("README.md"))?;
    let mut blocks = readme.split("```").filter_map(|block| block.strip_prefix(language));
    let block = blocks.find(|block| block.starts_with('\n') && block.contains(text));
    Ok(block.with_context(|| format!("the README has no {language} example with `{text}`"))?.into())
}

fn prints_totals(example: &mut Command) -> Result<()> {
    let printed = example.read()?;
    ensure!(TOTALS.iter().all(|word| printed.contains(word)), "the example printed:\n{printed}");
    Ok(())
}
