//! Where Spark finds the tables: in local Parquet files, a table format, or an object store.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::options::Options;
use crate::install;
use crate::project::{Project, Run, announce};
use crate::versions::Spark;

const S3_SERVER: &str = "spark-shim/src/test/spark-4.1/dev/fusion/spark/S3Server.java";

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Parquet,
    Delta,
    Iceberg,
    S3,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Delta => "delta",
            Self::Iceberg => "iceberg",
            Self::S3 => "s3",
        }
    }

    /// The folder of its libraries, in the versions that the plugin's tests use.
    fn libraries(self, project: &Project, spark: Spark) -> Result<Option<PathBuf>> {
        let groups = match self {
            Self::Parquet => return Ok(None),
            Self::Delta => "io.delta",
            Self::Iceberg => "org.apache.iceberg",
            Self::S3 => "software.amazon,org.apache.hadoop,org.apache.httpcomponents,org.reactive",
        };
        ensure!(spark == Spark::DEFAULT, "--source {} needs Spark {}", self.name(), Spark::DEFAULT);
        let fetch = |to: &Path| {
            let goal = "--quiet org.apache.maven.plugins:maven-dependency-plugin:3.8.1";
            let mut maven = project.maven("spark-shim", &format!("{goal}:copy-dependencies"));
            maven.arg(format!("-DincludeGroupIds={groups}"));
            maven.arg(format!("-DoutputDirectory={}", to.display())).run()
        };
        project.cached(&format!("libraries/{}-{}", self.name(), spark.release()), fetch).map(Some)
    }
}

impl FromStr for Source {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::Parquet, Self::Delta, Self::Iceberg, Self::S3].into_iter();
        all.find(|own| own.name() == name).ok_or("the sources are parquet, delta, iceberg and s3")
    }
}

/// A source that Spark can read, for as long as this lasts.
pub struct Served {
    source: Source,
    /// Holds the source's copies of the tables.
    folder: PathBuf,
    pub class_path: Vec<PathBuf>,
    pub settings: Vec<String>,
    server: Option<Child>,
}

impl Served {
    /// `tables` is the folder of the Parquet tables.
    pub fn start(project: &Project, options: &Options, tables: &Path) -> Result<Self> {
        let Options { source, spark, .. } = *options;
        let folder = match source {
            Source::Parquet => tables.to_owned(),
            _ => tables.with_added_extension(source.name()),
        };
        std::fs::create_dir_all(&folder)?;
        let class_path = Vec::from_iter(source.libraries(project, spark)?.map(|own| own.join("*")));
        let settings = match source {
            Source::Parquet | Source::S3 => vec![],
            Source::Delta => vec![
                "spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension".into(),
                "spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog"
                    .into(),
                // Like Spark's 200 shuffle partitions, its 50 for each log suit a cluster.
                format!("spark.databricks.delta.snapshotPartitions={}", options.threads),
            ],
            Source::Iceberg => vec![
                "spark.sql.catalog.lake=org.apache.iceberg.spark.SparkCatalog".into(),
                "spark.sql.catalog.lake.type=hadoop".into(),
                format!("spark.sql.catalog.lake.warehouse={}", folder.display()),
            ],
        };
        let mut served = Served { source, folder, class_path, settings, server: None };
        if source == Source::S3 {
            served.start_server(project, spark)?;
        }
        Ok(served)
    }

    fn start_server(&mut self, project: &Project, spark: Spark) -> Result<()> {
        let weed = install::seaweedfs(project)?;
        announce("Starting SeaweedFS");
        let classes = self.folder.join("classes");
        self.class_path.push(classes.clone());
        let sparks = install::spark(project, spark)?.join("jars/*");
        let path = std::env::join_paths(self.class_path.iter().chain([&sparks]))?;
        let mut javac = project.command("javac", &format!("-proc:none {S3_SERVER} -d"));
        javac.arg(classes).arg("-cp").arg(&path).run()?;
        let mut java = project.command("java", "-Xmx256m -cp");
        java.arg(path).arg("dev.fusion.spark.S3Server").arg(weed).arg(&self.folder);
        let server = self.server.insert(java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let printed = BufReader::new(server.stdout.take().context("the server has no output")?);
        let lines = printed.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let settings = lines.filter(|line| line.starts_with("fs."));
        self.settings.extend(settings.map(|line| format!("spark.hadoop.{line}")));
        ensure!(!self.settings.is_empty(), "SeaweedFS did not start");
        Ok(())
    }

    /// A table, as the runner's jobs name it.
    pub fn table(&self, name: &str) -> Value {
        match self.source {
            Source::Parquet | Source::Delta => {
                json!({"format": self.source.name(), "at": self.folder.join(name)})
            }
            Source::Iceberg => json!({"format": "iceberg", "at": format!("lake.{name}")}),
            Source::S3 => json!({"format": "parquet", "at": format!("s3a://tables/{name}")}),
        }
    }

    /// A file that exists once the source has the table.
    pub fn receipt(&self, name: &str) -> PathBuf {
        match self.source {
            Source::Parquet => self.folder.join(name),
            _ => self.folder.join(format!("{name}.copied")),
        }
    }

    /// The files that hold the table, perhaps among others.
    pub fn files(&self, name: &str) -> PathBuf {
        if self.source == Source::S3 { self.folder.clone() } else { self.folder.join(name) }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        // Waiting closes its input, which stops it.
        self.server.as_mut().map(Child::wait);
    }
}
