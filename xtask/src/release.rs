//! What `cargo xtask dist` makes, and optimised builds of the `benches` package.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use pico_args::Arguments;

use crate::install;
use crate::project::{Project, Run, announce, empty_folder};

const JAR: &str = "fusion-spark-4.1_2.13.jar";

type Part = fn(&Dist) -> Result<PathBuf>;
const PARTS: [(&str, Part); 4] = [
    ("jar", |dist| dist.jar()),
    ("command", |dist| dist.command()),
    ("wheel", |dist| dist.wheel()),
    ("c", |dist| dist.c_library()),
];

/// Builds the parts that are named, or all of them.
pub fn dist(project: &Project, mut arguments: Arguments) -> Result<()> {
    let is_debug = arguments.contains("--debug");
    let (dist, names) = (Dist { is_debug, ..Dist::release(project) }, arguments.finish());
    if let Some(name) = names.iter().find(|name| PARTS.iter().all(|(known, _)| name != known)) {
        bail!("there is no part called {name:?}: name some of {:?}", PARTS.map(|(name, _)| name));
    }
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|wanted| wanted == name);
    PARTS
        .iter()
        .filter(|(name, _)| is_wanted(name))
        .try_for_each(|(_, build)| build(&dist).map(drop))
}

/// Builds a program of the `benches` package.
pub fn program(project: &Project, name: &str) -> Result<PathBuf> {
    let dist = Dist::release(project);
    dist.build("fusion-benches").args(["--features", "programs", "--bin", name]).run()?;
    Ok(dist.built(name))
}

/// Builds the command in `dist/`.
pub fn command(project: &Project) -> Result<PathBuf> {
    Dist::release(project).command()
}

/// Builds the JNI library.
pub fn library(project: &Project) -> Result<PathBuf> {
    Dist::release(project).jni_library()
}

/// Builds the plugin's jar in `dist/`.
pub fn jar(project: &Project) -> Result<PathBuf> {
    Dist::release(project).jar()
}

/// How the parts are built, and where they go.
pub struct Dist<'a> {
    pub project: &'a Project,
    pub is_debug: bool,
    pub folder: PathBuf,
}

impl Dist<'_> {
    fn release(project: &Project) -> Dist<'_> {
        Dist { project, is_debug: false, folder: project.root.join("dist") }
    }

    fn profile(&self) -> [&str; 2] {
        ["--profile", if self.is_debug { "dev" } else { "release" }]
    }

    /// With `fusion-features` beside it, each package uses the same build of the engine.
    fn build(&self, package: &str) -> Command {
        let mut cargo = self.project.cargo("build --package fusion-features --package");
        cargo.arg(package).args(self.profile());
        cargo
    }

    fn built(&self, name: &str) -> PathBuf {
        self.project.target.join(if self.is_debug { "debug" } else { "release" }).join(name)
    }

    /// Has `write` make a file, which then takes its name: a running program keeps the old one.
    fn publish(&self, name: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let (staged, path) = (self.folder.join(format!(".{name}")), self.folder.join(name));
        fs::create_dir_all(&self.folder)?;
        write(&staged)?;
        fs::rename(staged, &path)?;
        announce(&format!("Wrote {}", path.display()));
        Ok(path)
    }

    fn copy(&self, from: &Path) -> Result<PathBuf> {
        let name = from.file_name().unwrap_or_default().to_string_lossy();
        self.publish(&name, |to| Ok(fs::copy(from, to).map(drop)?))
    }

    fn strip(&self, from: &Path, to: &Path) -> Result<()> {
        self.project.command("strip", "-S -o").arg(to).arg(from).run()
    }

    fn jni_library(&self) -> Result<PathBuf> {
        announce("Building the native library");
        self.build("fusion-jni").run()?;
        let stripped = self.project.library("stripped");
        fs::create_dir_all(self.project.target.join("stripped"))?;
        self.strip(&self.built(&shared_library("fusion_jni")), &stripped)?;
        Ok(stripped)
    }

    fn jar(&self) -> Result<PathBuf> {
        let mut maven = self.project.package_plugin(&self.jni_library()?);
        announce("Building the Spark plugin");
        maven.args(["--quiet", "-DskipTests", "-Dmaven.test.skip"]).run()?;
        let built = self.project.root.join("spark-shim/target");
        let api = built.join(JAR.replace(".jar", "-java.jar"));
        self.publish("fusion-java.jar", |to| Ok(fs::copy(api, to).map(drop)?))?;
        self.copy(&built.join(JAR))
    }

    pub fn command(&self) -> Result<PathBuf> {
        announce("Building the command");
        self.build("fusion-cli").run()?;
        self.publish("fusion", |to| self.strip(&self.built("fusion"), to))
    }

    pub fn wheel(&self) -> Result<PathBuf> {
        let (maturin, folder) = (install::maturin(self.project)?, self.built("wheel"));
        announce("Building the Python wheel");
        empty_folder(&folder)?;
        let build =
            "build --manifest-path bindings/python/Cargo.toml --features shared-build --strip";
        let mut maturin = self.project.command(maturin, build);
        maturin.args(self.profile()).arg("--out").arg(&folder);
        maturin.env("CARGO_TARGET_DIR", &self.project.target).run()?;
        self.copy(&fs::read_dir(folder)?.next().context("maturin wrote no wheel")??.path())
    }

    fn c_library(&self) -> Result<PathBuf> {
        announce("Building the C library");
        self.build("fusion-c").run()?;
        self.copy(&self.project.root.join("bindings/c/include/fusion.h"))?;
        let built = self.built(&shared_library("fusion_c"));
        self.publish(&shared_library("fusion"), |to| self.strip(&built, to))
    }
}

pub fn shared_library(name: &str) -> String {
    format!("{DLL_PREFIX}{name}{DLL_SUFFIX}")
}
