package dev.fusion.spark

import scala.jdk.CollectionConverters._

import dev.fusion.spark.execution.FusionScanExec
import org.apache.hadoop.fs.{FileSystem, Path}
import org.apache.spark.sql.DataFrame
import org.scalatest.{BeforeAndAfterAll, Outcome}

/** Scans and writes through S3A, against a real server. FUSION_TEST_WEED names its program. */
class S3Suite extends SparkSuite with BeforeAndAfterAll {
  private val weed = sys.env.get("FUSION_TEST_WEED")
  private var server: Option[S3Server] = None

  private def settings: Seq[(String, String)] = {
    server = server.orElse(weed.map(new S3Server(_, folder())))
    server.get.settings.asScala.toSeq
  }

  // As a session's settings, which reach tasks only if the scan carries them there.
  override def withFixture(test: NoArgTest): Outcome = {
    assume(weed.nonEmpty, "FUSION_TEST_WEED is not set")
    withSettings(settings: _*)(super.withFixture(test))
  }

  override def afterAll(): Unit = server.foreach(_.close())

  private def system: FileSystem =
    new Path(S3Server.BUCKET).getFileSystem(spark.sessionState.newHadoopConf())

  /** Writes locally and uploads, since a commit on S3 takes dozens of requests for each file. */
  private def upload(name: String, query: String, partitionBy: String*): Path = {
    val (local, remote) =
      (table(name, query, partitionBy: _*), new Path(S3Server.BUCKET + "/" + name))
    system.copyFromLocalFile(new Path(local.toUri), remote)
    spark.read.parquet(remote.toString).createOrReplaceTempView(name)
    remote
  }

  private def metric(query: DataFrame, name: String): Long =
    nodes(query) { case scan: FusionScanExec => scan.metrics(name).value }.sum

  private def native(sql: String): DataFrame = {
    val query = agreeNatively(sql, "FusionScan")
    assert(metric(query, "sparkReaderTasks") == 0 && metric(query, "bytesScanned") > 0)
    query
  }

  test("many small pages take few requests, which overlap, and only wanted bytes travel") {
    val rows = "SELECT id, xxhash64(id) a, md5(string(id)) s, id % 9 k, array(id, 1) list"
    val size = withSettings("parquet.block.size" -> (4 << 20), "parquet.page.size" -> 8192) {
      system.getContentSummary(upload("wide", s"$rows FROM range(0, 300000, 1, 1)")).getLength
    }
    native("SELECT k, count(*), bit_xor(a), max(s), sum(list[0]) FROM wide GROUP BY k")
    Seq(S3Server.GETS, S3Server.MOST_AT_ONCE).foreach(_.set(0))
    withSettings("spark.sql.files.minPartitionNum" -> 1) {
      spark.sql("SELECT bit_xor(a), max(s), sum(id) FROM wide").collect()
    }
    assert(S3Server.GETS.get < size / 500000 && S3Server.MOST_AT_ONCE.get > 2)
    assert(metric(native("SELECT sum(k) FROM wide"), "bytesScanned") < size / 10)
    val few = native("SELECT s FROM wide WHERE id = 299000")
    assert(metric(few, "bytesPruned") > size / 2 && metric(few, "bytesScanned") < size / 3)
    assert(spark.sql("SELECT * FROM wide LIMIT 3").collect().map(_.getLong(0)).toSeq == (0 to 2))
  }

  test("folders with odd names, files' names, and files that are gone") {
    val remote = upload(
      "parts",
      "SELECT id, elt(int(id % 3) + 1, 'a b', '100%', 'é+:') p FROM range(0, 90, 1, 1)",
      "p")
    native(s"SELECT *, input_file_name(), _metadata.file_path FROM parquet.`$remote`")
    system.delete(new Path(remote, "p=a b"), true)
    failsNatively("SELECT * FROM parts", "FILE_NOT_EXIST")
    withSettings("spark.sql.files.ignoreMissingFiles" -> true)(native("SELECT * FROM parts"))
  }

  test("wrong credentials fail as in Spark") {
    upload("guarded", "SELECT id FROM range(0, 9, 1, 1)")
    withSettings("fs.s3a.impl.disable.cache" -> true, "fs.s3a.secret.key" -> "wrong") {
      assert(Answer.of(agree("SELECT sum(id) FROM guarded")).isLeft)
    }
  }

  test("a write arrives whole") {
    val (rows, to) =
      (spark.range(0, 5000, 1, 1).selectExpr("id", "id % 7 k"), S3Server.BUCKET + "/out")
    rows.write.parquet(to)
    assert(withoutFusion(Answer.of(spark.read.parquet(to)) == Answer.of(rows)))
  }
}
