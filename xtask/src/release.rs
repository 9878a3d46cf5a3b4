//! What `cargo xtask dist` makes, and optimised builds of the `benches` package.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use pico_args::Arguments;

use crate::project::{Project, Run, announce, empty_folder, shared_library};
use crate::versions::Spark;
use crate::{install, portable};

type Part = fn(&Dist, &[Spark]) -> Result<()>;
const PARTS: [(&str, Part); 4] = [
    ("jar", |dist, versions| dist.jars(versions)),
    ("command", |dist, _| dist.command().map(drop)),
    ("wheel", |dist, _| dist.wheel().map(drop)),
    ("c", |dist, _| dist.c_library().map(drop)),
];

/// Builds the parts that are named, or all of them.
pub fn dist(project: &Project, mut arguments: Arguments) -> Result<()> {
    let is_debug = arguments.contains("--debug");
    let versions = Spark::chosen(&mut arguments)?;
    let (dist, names) = (Dist { is_debug, ..Dist::release(project) }, arguments.finish());
    if let Some(name) = names.iter().find(|name| PARTS.iter().all(|(known, _)| name != known)) {
        bail!("there is no part called {name:?}: name some of {:?}", PARTS.map(|(name, _)| name));
    }
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|wanted| wanted == name);
    PARTS
        .iter()
        .filter(|(name, _)| is_wanted(name))
        .try_for_each(|(_, build)| build(&dist, &versions))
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

/// Builds the plugin's jar for this machine alone, outside `dist/`.
pub fn jar(project: &Project, spark: Spark) -> Result<PathBuf> {
    let dist = Dist { folder: project.target.join("jars"), ..Dist::release(project) };
    dist.jar(spark, &dist.jni_library()?)
}

/// Copies the jars in `dist/` to the local Maven repository.
pub fn install_jars(project: &Project, mut arguments: Arguments) -> Result<()> {
    let versions = Spark::chosen(&mut arguments)?;
    crate::finish(arguments)?;
    versions.into_iter().try_for_each(|spark| {
        let jar = project.root.join(format!("dist/{}.jar", spark.artifact()));
        ensure!(jar.exists(), "there is no {}: run `cargo xtask dist jar`", jar.display());
        maven_install(project, spark, &jar).run()
    })
}

/// Maven, to install `jar` with a POM that has no dependencies.
pub fn maven_install(project: &Project, spark: Spark, jar: &Path) -> Command {
    let (artifact, version) = (spark.artifact(), env!("CARGO_PKG_VERSION"));
    announce(&format!("Installing dev.fusion:{artifact}:{version}"));
    let goal = "org.apache.maven.plugins:maven-install-plugin:3.1.3:install-file";
    let name = format!("-DgroupId=dev.fusion -DartifactId={artifact} -Dversion={version}");
    let arguments = format!("--quiet {goal} {name} -Dpackaging=jar -DgeneratePom=true");
    let mut maven = project.maven("spark-shim", &arguments);
    maven.arg(format!("-Dfile={}", jar.display()));
    maven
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
        self.select(self.project.cargo("build"), package)
    }

    fn select(&self, mut cargo: Command, package: &str) -> Command {
        cargo.args(["--package", "fusion-features", "--package", package]).args(self.profile());
        cargo
    }

    fn profile_folder(&self) -> &str {
        if self.is_debug { "debug" } else { "release" }
    }

    fn built(&self, name: &str) -> PathBuf {
        self.project.target.join(self.profile_folder()).join(name)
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

    fn portable_jni_library(&self) -> Result<PathBuf> {
        announce("Building the native library for older systems");
        self.select(portable::cargo_build(self.project)?, "fusion-jni").run()?;
        let (target, name) = (portable::target(), shared_library("fusion_jni"));
        let folder = self.project.target.join(target);
        let stripped = folder.join(&name);
        self.strip(&folder.join(self.profile_folder()).join(name), &stripped)?;
        portable::check(self.project, &stripped)?;
        Ok(stripped)
    }

    fn jars(&self, versions: &[Spark]) -> Result<()> {
        let library = self.portable_jni_library()?;
        for &spark in versions {
            self.jar(spark, &library)?;
        }
        let plugin = self.project.packaged_plugin(versions[0]);
        let api = plugin.with_file_name(format!("{}-java.jar", versions[0].artifact()));
        self.publish("fusion-java.jar", |to| Ok(fs::copy(api, to).map(drop)?)).map(drop)
    }

    pub fn jar(&self, spark: Spark, library: &Path) -> Result<PathBuf> {
        announce(&format!("Building the plugin for Spark {spark}"));
        let mut maven = self.project.package_plugin(spark, library);
        maven.args(["--quiet", "-DskipTests", "-Dmaven.test.skip"]).run()?;
        self.copy(&self.project.packaged_plugin(spark))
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
