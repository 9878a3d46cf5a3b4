//! Starts `benches/spark/Runner.java` on a local Spark, the way `spark-submit` would.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::options::Options;
use crate::install;
use crate::project::{Project, Run, empty_folder, lock};

pub struct Submit<'a> {
    project: &'a Project,
    options: &'a Options,
    spark_home: PathBuf,
    /// Holds the runner's jar, and each engine's job, log and plans.
    pub folder: PathBuf,
    _lock: File,
}

impl<'a> Submit<'a> {
    /// Installs Spark, and compiles the runner in the cache's folder for the run called `name`.
    pub fn new(project: &'a Project, options: &'a Options, name: &str) -> Result<Self> {
        let spark_home = install::spark(project, options.spark)?;
        let folder = project.cache.join("runs").join(name);
        let _lock = lock(&folder)?;
        let classes = folder.join("classes");
        empty_folder(&classes)?;
        let mut javac = project.command("javac", "-proc:none -Xlint:all,-path,-classfile -Werror");
        javac.arg("-cp").arg(spark_home.join("jars/*")).arg("-d").arg(&classes);
        let sources =
            ["Runner", "Plans", "Tables"].map(|name| format!("benches/spark/{name}.java"));
        javac.args(sources).run()?;
        let mut jar = project.command("jar", "--create --file");
        jar.arg(folder.join("runner.jar")).arg("-C").arg(&classes).arg(".").run()?;
        Ok(Self { project, options, spark_home, folder, _lock })
    }

    /// The options of `spark-submit` that give Spark all the memory as heap.
    pub fn all_on_heap(&self) -> Vec<String> {
        self.heap(self.options.memory_gb * 1024)
    }

    /// The options of `spark-submit` that size the heap of the JVM that runs tasks.
    pub fn heap(&self, megabytes: usize) -> Vec<String> {
        match self.options.executor {
            true => vec!["--driver-memory=4g".into(), format!("--executor-memory={megabytes}m")],
            false => vec![format!("--driver-memory={megabytes}m")],
        }
    }

    /// Has Spark write a table again.
    pub fn rewrite(&self, table: &Value) -> Result<()> {
        let mut spark =
            self.command("spark", &self.all_on_heap(), &[], &json!({"rewrite": table}))?;
        spark.run().with_context(|| self.see_log("spark"))
    }

    pub fn see_log(&self, engine: &str) -> String {
        format!("see {}", self.folder.join(engine).join("log.txt").display())
    }

    /// The JVM that runs `job`, given more options of `spark-submit`. Later settings win.
    pub fn command(
        &self,
        engine: &str,
        flags: &[String],
        settings: &[String],
        job: &Value,
    ) -> Result<Command> {
        let folder = self.folder.join(engine);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("job.json"), job.to_string())?;
        let threads = self.options.threads;
        let common = [
            "spark.ui.enabled=false".into(),
            "spark.sql.session.timeZone=UTC".into(),
            format!("spark.sql.shuffle.partitions={}", 4 * threads),
            format!("spark.local.dir={}", folder.display()),
        ];
        let environment = [
            ("SPARK_HOME", self.spark_home.as_os_str()),
            ("SPARK_SCALA_VERSION", self.options.spark.scala.as_ref()),
            ("SPARK_LOCAL_IP", "127.0.0.1".as_ref()),
        ];

        // Like the `spark-submit` script, ask Spark's launcher for the JVM's command line.
        let mut launcher = self.project.command("java", "-Xmx128m -cp");
        launcher.arg(self.spark_home.join("jars/*")).envs(environment);
        launcher.args(["org.apache.spark.launcher.Main", "org.apache.spark.deploy.SparkSubmit"]);
        let master = match self.options.executor {
            true => format!("local-cluster[1,{threads},{}]", self.options.memory_gb * 1024),
            false => format!("local[{threads}]"),
        };
        launcher.args(["--class", "Runner", "--master", &master]).args(flags);
        for setting in common.iter().chain(settings) {
            launcher.args(["--conf", setting]);
        }
        let printed = launcher.arg(self.folder.join("runner.jar")).arg("job.json").read()?;
        let (_, line) = printed.split_once("\0\n").context("Spark's launcher gave no command")?;
        let mut words = line.split_terminator('\0');

        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(&folder).envs(environment);
        command.stderr(File::options().append(true).create(true).open(folder.join("log.txt"))?);
        Ok(command)
    }
}
