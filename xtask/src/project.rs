//! Where things are, and how tools are run.

use std::env;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

use crate::versions::Spark;

/// The checkout, and the folders outside it that commands fill.
pub struct Project {
    pub root: PathBuf,
    /// Holds data, peers and results.
    pub cache: PathBuf,
    pub target: PathBuf,
}

impl Project {
    pub fn locate() -> Result<Self> {
        let path = |name| env::var_os(name).and_then(|value| path::absolute(value).ok());
        let manifest = path("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
        let root = manifest.parent().context("xtask is outside a checkout")?.to_owned();
        let cache = path("FUSION_CACHE")
            .or_else(|| Some(path("XDG_CACHE_HOME")?.join("fusion")))
            .or_else(|| Some(env::home_dir()?.join(".cache/fusion")))
            .context("there is no home folder: set FUSION_CACHE")?;
        fs::create_dir_all(&cache).with_context(|| format!("creating {}", cache.display()))?;
        let target = path("CARGO_TARGET_DIR").unwrap_or_else(|| cache.join("target"));
        let project = Self { root, cache, target };
        project.claim_target()?;
        Ok(project)
    }

    /// Cargo judges freshness by file times, so in a shared target folder it would take what it
    /// built from another checkout for this one's. Dependencies are kept.
    fn claim_target(&self) -> Result<()> {
        let (marker, checkout) = (self.target.join("checkout"), self.root.to_string_lossy());
        if fs::read_to_string(&marker).is_ok_and(|previous| previous != checkout) {
            for profile in ["dev", "release"] {
                self.cargo("clean --quiet --workspace --profile").arg(profile).run()?;
            }
        }
        fs::create_dir_all(&self.target)?;
        Ok(fs::write(marker, checkout.as_bytes())?)
    }

    /// `program`, to be run at the root of the checkout, with the words of `arguments`.
    pub fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.root).args(arguments.split_whitespace());
        command
    }

    pub fn cargo(&self, arguments: &str) -> Command {
        let mut command = self.command("cargo", arguments);
        command.env("CARGO_TARGET_DIR", &self.target);
        command
    }

    /// With the tests among the targets, the JNI library shares their build of the dependencies.
    pub fn build_for_tests(&self) -> Result<()> {
        self.cargo("build --workspace --lib --bins --tests").run()
    }

    /// Maven, on the module in `folder`.
    pub fn maven(&self, folder: &str, arguments: &str) -> Command {
        let common = format!("--batch-mode --no-transfer-progress --file {folder}/pom.xml");
        self.command("mvn", &format!("{common} {arguments}"))
    }

    /// Maven, to package the Spark plugin around `library`.
    pub fn package_plugin(&self, spark: Spark, library: &Path) -> Command {
        let mut command = self.maven("spark-shim", &format!("-Dspark={spark} package"));
        command.arg(format!("-Dfusion.native={}", library.display()));
        let pipelines = self.target.join("debug").join(shared_library("fusion_pipelines"));
        command.arg(format!("-Dfusion.test.pipelines={}", pipelines.display()));
        command
    }

    /// Where Maven leaves the plugin's jar.
    pub fn packaged_plugin(&self, spark: Spark) -> PathBuf {
        self.root.join(format!("spark-shim/target/spark-{spark}/{}.jar", spark.artifact()))
    }

    /// The JNI library in a folder of the target folder.
    pub fn library(&self, folder: &str) -> PathBuf {
        self.target.join(folder).join(shared_library("fusion_jni"))
    }

    /// The cache's folder `name`. If it is missing, `fill` is given an empty folder, which takes
    /// that name only when it is complete.
    pub fn cached(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = self.cache.join(name);
        if folder.exists() {
            return Ok(folder);
        }
        let staging = self.cache.join("staging").join(name.replace('/', "-"));
        let _lock = lock(&staging)?;
        if !folder.exists() {
            announce(&format!("Preparing {}", folder.display()));
            empty_folder(&staging)?;
            fill(&staging)?;
            fs::create_dir_all(folder.parent().unwrap_or(&self.cache))?;
            fs::rename(&staging, &folder)?;
        }
        Ok(folder)
    }
}

/// The name of a `cdylib`'s file on this system.
pub fn shared_library(name: &str) -> String {
    format!("{DLL_PREFIX}{name}{DLL_SUFFIX}")
}

/// Keeps other commands out of `folder` until the result is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    fs::create_dir_all(folder.parent().unwrap_or(folder))?;
    let file = File::create(folder.with_added_extension("lock"))?;
    if file.try_lock().is_err() {
        announce(&format!("Waiting for another command to leave {}", folder.display()));
        file.lock()?;
    }
    Ok(file)
}

/// Creates `folder`, or deletes all that it holds.
pub fn empty_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder).with_context(|| format!("creating {}", folder.display()))
}

/// Tells the user what starts now.
pub fn announce(step: &str) {
    eprintln!("==> {step}");
}

/// Runs a command to its end, with a failure as an error.
pub trait Run {
    fn run(&mut self) -> Result<()>;

    /// Returns what the command printed.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        output(self).map(drop)
    }

    fn read(&mut self) -> Result<String> {
        Ok(String::from_utf8(output(self.stdout(Stdio::piped()))?)?)
    }
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let child = command.spawn();
    let program = command.get_program().display();
    let child = child.with_context(|| format!("cannot start {program}: is it installed?"))?;
    let Output { status, stdout, .. } = child.wait_with_output()?;
    let arguments: Vec<_> = command.get_args().map(|word| word.to_string_lossy()).collect();
    ensure!(status.success(), "`{program} {}` failed ({status})", arguments.join(" "));
    Ok(stdout)
}
