//! Tests of the Spark plugin on each version of Spark, and of the ways to launch it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use pico_args::Arguments;

use crate::install;
use crate::project::{Project, Run, announce, empty_folder};
use crate::release::{self, Dist};
use crate::versions::Spark;

/// The JDK's packages that Spark reaches into.
const OPENED: [&str; 4] = ["java.lang.invoke", "java.nio", "sun.nio.ch", "sun.util.calendar"];

/// Maven, to run the JVM suite. Its tests of S3 are cancelled where no server can be installed.
pub fn suite(project: &Project, spark: Spark, library: &Path) -> Command {
    let mut maven = project.package_plugin(spark, library);
    match install::seaweedfs(project) {
        Ok(server) => _ = maven.env("FUSION_TEST_WEED", server),
        Err(error) => announce(&format!("Leaving out the tests of S3: {error}")),
    }
    maven
}

/// The JVM suite on each version, and a check of each jar on its version's first release.
pub fn test_versions(project: &Project, mut arguments: Arguments) -> Result<()> {
    let versions = Spark::chosen(&mut arguments)?;
    crate::finish(arguments)?;
    project.build_for_tests()?;
    let mut failed = Vec::new();
    for spark in versions {
        if let Err(error) = test_version(project, spark) {
            eprintln!("{error}");
            failed.push(spark.minor);
        }
    }
    ensure!(failed.is_empty(), "the tests failed on Spark {}", failed.join(", "));
    Ok(())
}

fn test_version(project: &Project, spark: Spark) -> Result<()> {
    announce(&format!("JVM tests on Spark {}", spark.release()));
    suite(project, spark, &project.library("debug")).run()?;
    let (first, jar) = (spark.first(), project.packaged_plugin(spark));
    announce(&format!("The same jar on Spark {}", first.release()));
    program(project, first, &jar, "Linkage")?.arg(&jar).run()?;
    program(project, first, &jar, "Smoke")?.run()
}

/// A few queries on the oldest and the newest Spark, with the right jar and with the wrong one.
pub fn smoke(project: &Project) -> Result<()> {
    let dist = Dist { project, is_debug: true, folder: project.target.join("debug/jars") };
    let (oldest, newest) = (Spark::OLDEST, Spark::NEWEST);
    for (spark, other) in [(oldest, newest), (newest, oldest)] {
        let jar = dist.jar(spark, &project.library("debug"))?;
        announce(&format!("Smoke test on Spark {}", spark.release()));
        program(project, spark, &jar, "Smoke")?.run()?;
        program(project, other, &jar, "Smoke")?.arg(format!("{}.jar", other.artifact())).run()?;
    }
    Ok(())
}

/// Runs a program of `spark-shim/src/standalone`, with Spark and `jar` on the class path.
fn program(project: &Project, spark: Spark, jar: &Path, name: &str) -> Result<Command> {
    let class_path = [install::spark(project, spark)?.join("jars/*"), jar.to_owned()];
    let mut java = project.command("java", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    java.args(OPENED.map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")));
    java.arg("-Dlog4j2.configurationFile=spark-shim/src/test/resources/log4j2.properties");
    java.arg("-cp").arg(env::join_paths(class_path)?).env("SPARK_LOCAL_IP", "127.0.0.1");
    java.arg(format!("spark-shim/src/standalone/{name}.java"));
    Ok(java)
}

/// PySpark, and the launchers that come with it.
pub fn test_python(project: &Project) -> Result<()> {
    let spark = Spark::DEFAULT;
    let (python, jar) = (install::pyspark(project)?, release::jar(project, spark)?);
    let home = home_with(project, spark, &jar)?;
    let tests = |pattern| {
        let mut tests = project.command(&python, "-m unittest discover spark-shim/src/test/python");
        tests.env("FUSION_JAR", &jar).env("FUSION_MAVEN_HOME", &home).env_remove("SPARK_HOME");
        // Python's workers import the UDFs from the tests' module.
        tests.env("PYTHONPATH", project.root.join("spark-shim/src/test/python"));
        tests.args(["--pattern", pattern]);
        tests
    };
    announce("Tests of PySpark and the launchers");
    tests("test_*.py").run()?;
    announce("The launchers on JDK 21");
    tests("test_launchers.py").env("JAVA_HOME", install::newer_jdk(project)?).run()
}

/// A home folder whose Maven repository has just `jar`.
fn home_with(project: &Project, spark: Spark, jar: &Path) -> Result<PathBuf> {
    let home = project.cache.join("maven-home");
    empty_folder(&home)?;
    let repository = format!("-DlocalRepositoryPath={}", home.join(".m2/repository").display());
    release::maven_install(project, spark, jar).arg(repository).run()?;
    Ok(home)
}
