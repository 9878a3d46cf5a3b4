package dev.fusion.spark

import java.io.{File, IOException}
import java.nio.file.{Files, Path, Paths}
import java.util.spi.ToolProvider

import scala.sys.process.{Process, ProcessLogger}
import scala.util.Try

import dev.fusion.spark.execution.FusionExchangeExec
import org.apache.commons.lang3.exception.ExceptionUtils
import org.apache.spark.launcher.JavaModuleOptions
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.functions.expr
import org.apache.spark.sql.fusion.TestShim

/** Runs spark-submit with nothing of Fusion on its class path but what `--jars` gives. */
class SubmitSuite extends SparkSuite {
  private def classesOf(member: Class[_]): Path =
    Paths.get(member.getProtectionDomain.getCodeSource.getLocation.toURI)

  private def jar(classes: Path, parts: String*): String = {
    val file = Files.createTempDirectory(folder(), "jar").resolve(s"${classes.getFileName}.jar")
    val arguments = Seq("-c0f", file.toString) ++ parts.flatMap(Seq("-C", classes.toString, _))
    assert(ToolProvider.findFirst("jar").get.run(System.out, System.err, arguments: _*) == 0)
    file.toString
  }

  /** The lines that [[SubmittedJob]] prints and logs, given these parts of the plugin's jar. */
  private def submit(parts: String*): Seq[String] = submitWith(encrypted = false, parts)

  private def submitWith(
      encrypted: Boolean,
      parts: Seq[String],
      main: String = "SubmittedJob",
      options: Seq[String] = Seq("--master=local[1]"),
      launcher: Seq[String] = Nil): Seq[String] = {
    val (plugin, job) = (classesOf(classOf[FusionPlugin]), classesOf(getClass))
    val libraries =
      sys.props("java.class.path").split(File.pathSeparator).filter(_.endsWith(".jar"))
    val command = Seq(
      Paths.get(sys.props("java.home"), "bin", "java").toString,
      "-Xmx1g",
      "-XX:TieredStopAtLevel=1"
    ) ++ JavaModuleOptions.defaultModuleOptions.split(' ') ++ Seq(
      s"-Dlog4j2.configurationFile=${job.resolve("log4j2.properties")}",
      s"--class-path=${libraries.mkString(File.pathSeparator)}",
      "org.apache.spark.deploy.SparkSubmit",
      "--conf=spark.driver.host=127.0.0.1",
      "--conf=spark.ui.enabled=false",
      s"--conf=spark.io.encryption.enabled=$encrypted",
      s"--jars=${jar(plugin, parts: _*)}",
      s"--conf=spark.plugins=${classOf[FusionPlugin].getName}"
    ) ++ options ++ Seq(
      s"--class=dev.fusion.spark.$main",
      jar(job, "."),
      table("submitted", "SELECT id FROM range(0, 100, 1, 1)").toString
    )
    val lines = Seq.newBuilder[String]
    // Workers start executors from the jars of a Spark installation.
    val home = folder()
    for ((library, i) <- libraries.zipWithIndex)
      Files.createSymbolicLink(
        Files.createDirectories(home.resolve("jars")).resolve(s"$i.jar"),
        Paths.get(library))
    val environment =
      Seq(
        "SPARK_HOME" -> home.toString,
        "SPARK_SCALA_VERSION" -> (if (Release.isBefore(4, 0)) "2.12" else "2.13"),
        "SPARK_LOCAL_IP" -> "127.0.0.1")
    val status = Process(launcher ++ command, home.toFile, environment: _*)
      .!(ProcessLogger(line => lines.synchronized(lines += line)))
    assert(status == 0, lines.result().mkString("\n"))
    lines.result()
  }

  test("--jars and spark.plugins are the whole set-up") {
    val lines = submit(".")
    assert(lines.contains("total 2450"))
    assert(lines.exists(_.startsWith("FusionStage runs FusionScan parquet -> Filter")))
  }

  test("an encrypted shuffle goes through the manager's own writer") {
    val lines = submitWith(encrypted = true, Seq("."))
    assert(lines.contains("groups 7 of 100 rows") && lines.contains("total 2450"))
    // Later versions want checksums, which only their own exchange gives that writer.
    assert(lines.exists(_.contains("FusionExchange")) == Release.isBefore(4, 2))
  }

  // In a process of its own, since a local Spark forgets its block manager after a failed fetch.
  test("a damaged shuffle file is written again") {
    val lines = submitWith(encrypted = false, Seq("."), "DamagingJob")
    assert(lines.count(_ == "total 4950") == 2)
  }

  private def onCluster(settings: String*): Unit = {
    val common = Seq(
      "executor.memory=600m",
      "executor.extraJavaOptions=-XX:TieredStopAtLevel=1",
      "shuffle.io.maxRetries=0",
      "speculation=true",
      "speculation.multiplier=1",
      "sql.shuffle.partitions=4"
    )
    val options = "--master=local-cluster[2,2,600]" +: (common ++ settings).map("--conf=spark." + _)
    val lines = submitWith(encrypted = false, Seq("."), "ClusterJob", options)
    assert(
      lines.count(_ == "agrees natively") == 3 && lines.contains("killed"),
      lines.mkString("\n"))
  }

  test("separate executors, one of which is killed, with Kryo and AVX2") {
    onCluster(
      "serializer=org.apache.spark.serializer.KryoSerializer",
      "kryo.registrationRequired=true",
      "executorEnv.FUSION_CPU=avx2")
  }

  if (LongSuite.isWanted) test("the same with Java's serialiser, off-heap memory and no vectors") {
    onCluster(
      "memory.offHeap.enabled=true",
      "memory.offHeap.size=64m",
      "executorEnv.FUSION_CPU=baseline")
  }

  if (LongSuite.isWanted) test("a full disk fails a job as in Spark, and the next one runs") {
    val disk = folder()
    val mounted = s"""mount -t tmpfs -o size=64m small '$disk' && exec "$$0" "$$@""""
    val launcher = Seq("unshare", "--map-root-user", "--mount", "sh", "-c", mounted)
    assume(
      Try(Process(launcher :+ "true").! == 0).getOrElse(false),
      "a small disk cannot be mounted")
    val options = Seq("--master=local[1]", s"--conf=spark.local.dir=$disk")
    val lines = submitWith(encrypted = false, Seq("."), "FillingJob", options, launcher)
    assert(
      lines.count(_ == "no space") == 3 && lines.count(_ == "then 7") == 3,
      lines.mkString("\n"))
  }

  test("without a native library there is one warning and a correct job") {
    val lines = submit("dev/fusion/api", "dev/fusion/spark", "org")
    assert(lines.contains("total 2450"))
    assert(lines.filter(_.contains("Fusion")).map(_.take(13)) == Seq("Fusion is off"))
  }
}

object DamagingJob {
  def main(arguments: Array[String]): Unit = {
    val spark = SparkSession.builder().config("spark.sql.adaptive.enabled", "false").getOrCreate()
    val query = spark.read.parquet(arguments(0)).repartition(2)
    def run(): Unit = println(s"total ${query.collect().map(_.getLong(0)).sum}")
    run()
    val exchange = query.queryExecution.executedPlan.collect { case e: FusionExchangeExec => e }
    val files = TestShim.shuffleFiles(exchange.head.shuffleId)
    val file = files.filter(_.getName.endsWith(".data")).head.toPath
    val bytes = Files.readAllBytes(file)
    Files.write(file, bytes.updated(30, (~bytes(30)).toByte))
    run()
    spark.stop()
  }
}

object FillingJob {
  def main(arguments: Array[String]): Unit = {
    val spark = SparkSession.builder().config(Settings.TaskMemory.key, "4m").getOrCreate()
    val noise = spark.range(0, 10000000, 1, 1).selectExpr("xxhash64(id) n")
    val jobs = Seq(
      false -> (() => noise.repartition(2, noise("n"))),
      true -> (() => noise.repartition(2, noise("n"))),
      true -> (() => noise.sortWithinPartitions("n")))
    for ((enabled, job) <- jobs) {
      spark.conf.set(Settings.Enabled.key, enabled)
      val failure = Try(job().write.format("noop").mode("append").save()).failed.get
      val cause =
        ExceptionUtils.getThrowables(failure).collectFirst { case own: IOException => own }
      println(if (cause.exists(_.getMessage.contains("No space left"))) "no space" else failure)
      println(s"then ${spark.range(0, 99, 1, 1).groupBy(expr("id % 7")).count().collect().length}")
    }
    spark.stop()
  }
}

object SubmittedJob {
  def main(arguments: Array[String]): Unit = {
    val spark = SparkSession.builder().getOrCreate()
    val query = spark.read.parquet(arguments(0)).where("id % 2 = 0").selectExpr("sum(id)")
    println(s"total ${query.collect().head.getLong(0)}")
    val groups =
      spark.read.parquet(arguments(0)).selectExpr("id % 7 k").groupBy("k").count().collect()
    println(s"groups ${groups.length} of ${groups.map(_.getLong(1)).sum} rows")
    query.explain()
    println(Fusion.report(query))
    spark.stop()
  }
}
