//! Installs peers and tools in the cache, when first needed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::project::{Project, Run, announce};
use crate::versions::Spark;

const CBINDGEN: &str = "0.29.4";
const COMET: &str = "1.2.0";

/// A Python interpreter that has the peers and the linters.
pub fn python(project: &Project) -> Result<PathBuf> {
    environment(project, "venv", "benches/peers/requirements.txt")
}

/// A Python interpreter that has PySpark, pandas and PyArrow.
pub fn pyspark(project: &Project) -> Result<PathBuf> {
    environment(project, "pyspark", "spark-shim/src/test/python/requirements.txt")
}

/// A Python interpreter that has the libraries with which the command and the bindings are tested.
pub fn data_libraries(project: &Project) -> Result<PathBuf> {
    environment(project, "frontends", "tests/frontends/requirements.txt")
}

pub fn maturin(project: &Project) -> Result<PathBuf> {
    let python = environment(project, "maturin", "bindings/python/requirements.txt")?;
    Ok(python.with_file_name("maturin"))
}

/// As a dependency it would add features to Cranelift's, and so another build of that.
pub fn cbindgen(project: &Project) -> Result<PathBuf> {
    let folder = project.cached(&format!("cbindgen-{CBINDGEN}"), |root| {
        let install = format!("install --quiet --debug --locked cbindgen@{CBINDGEN} --root");
        project.command("cargo", &install).arg(root).env_remove("CARGO_TARGET_DIR").run()
    })?;
    Ok(folder.join("bin/cbindgen"))
}

fn environment(project: &Project, name: &str, requirements: &str) -> Result<PathBuf> {
    let folder = project.cache.join(name);
    let (python, installed) = (folder.join("bin/python"), folder.join("requirements.txt"));
    let required = fs::read(project.root.join(requirements))?;
    if !python.exists() || fs::read(&installed).ok().as_ref() != Some(&required) {
        announce(&format!("Installing Python packages in {}", folder.display()));
        project.command("python3", "-m venv").arg(&folder).run()?;
        project.command(&python, "-m pip install --quiet -r").arg(requirements).run()?;
        fs::write(installed, required)?;
    }
    Ok(python)
}

/// A Python interpreter that has Gandiva, which only conda-forge builds.
pub fn gandiva(project: &Project) -> Result<PathBuf> {
    from_conda(project, "gandiva", "pyarrow libarrow-gandiva", "python")
}

/// SeaweedFS's `weed`, which serves S3.
pub fn seaweedfs(project: &Project) -> Result<PathBuf> {
    from_conda(project, "seaweedfs", "seaweedfs", "weed")
}

/// The `JAVA_HOME` of a JDK that is newer than the one that builds.
pub fn newer_jdk(project: &Project) -> Result<PathBuf> {
    from_conda(project, "jdk-21", "openjdk=21", "java")?;
    Ok(project.cache.join("jdk-21/lib/jvm"))
}

fn from_conda(project: &Project, name: &str, packages: &str, program: &str) -> Result<PathBuf> {
    let folder = project.cache.join(name);
    let program = folder.join("bin").join(program);
    if !program.exists() {
        announce(&format!("Installing {packages} in {}", folder.display()));
        let create = format!("create --yes --quiet --channel conda-forge {packages} --prefix");
        project.command("micromamba", &create).arg(&folder).run()?;
    }
    Ok(program)
}

/// A Python interpreter that has zig, with `cargo-zigbuild` beside it.
pub fn zig(project: &Project) -> Result<PathBuf> {
    environment(project, "zig", "xtask/zig-requirements.txt")
}

/// A folder that serves as `SPARK_HOME`.
pub fn spark(project: &Project, spark: Spark) -> Result<PathBuf> {
    project.cached(&format!("spark-{}", spark.release()), |home| {
        fetch(project, spark, "dependency:copy-dependencies", &home.join("jars"))
    })
}

/// Comet's jar.
pub fn comet(project: &Project) -> Result<PathBuf> {
    let name = "comet-spark-spark4.1_2.13";
    let goal = format!("dependency:copy -Dartifact=org.apache.datafusion:{name}:{COMET}");
    let fill = |to: &Path| fetch(project, Spark::DEFAULT, &goal, to);
    let folder = project.cached(&format!("comet-{COMET}"), fill)?;
    Ok(folder.join(format!("{name}-{COMET}.jar")))
}

/// The folder of the SQL in Spark's own tests.
pub fn spark_tests(project: &Project) -> Result<PathBuf> {
    let (spark, release) = (Spark::DEFAULT, Spark::DEFAULT.release());
    project.cached(&format!("spark-tests-{release}"), |to| {
        let jar = format!("org.apache.spark:spark-sql_2.13:{release}:jar:tests");
        fetch(
            project,
            spark,
            &format!("dependency:copy -Dmdep.stripVersion -Dartifact={jar}"),
            to,
        )?;
        let mut extract = project.command("jar", "--extract --file spark-sql_2.13-tests.jar");
        extract.args(["tpcds/", "sql-tests/inputs/", "test-data/postgresql/"]).current_dir(to).run()
    })
}

/// Writes the TPC-DS queries of those tests to `folder`.
pub fn tpcds_queries(project: &Project, folder: &Path) -> Result<()> {
    for file in fs::read_dir(spark_tests(project)?.join("tpcds"))? {
        let file = file?;
        // Later versions of the specification, and so the generator, renamed this column.
        let text = fs::read_to_string(file.path())?;
        let text = text.replace("c_last_review_date,", "c_last_review_date_sk,");
        fs::write(folder.join(file.file_name()), text)?;
    }
    Ok(())
}

fn fetch(project: &Project, spark: Spark, goal: &str, folder: &Path) -> Result<()> {
    let versions = format!("-Dspark.version={} -Dscala.binary={}", spark.release(), spark.scala);
    let mut maven = project.maven("benches/spark", &format!("--quiet {versions} {goal}"));
    maven.arg(format!("-DoutputDirectory={}", folder.display())).run()
}
