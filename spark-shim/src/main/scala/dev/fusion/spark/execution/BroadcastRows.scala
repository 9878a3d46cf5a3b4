package dev.fusion.spark.execution

import java.io.ByteArrayInputStream
import java.nio.ByteBuffer
import java.util.UUID

import scala.jdk.CollectionConverters._
import scala.util.Using

import dev.fusion.api.{BatchWriter, Execution, Inputs, Shuffle}
import dev.fusion.api.Execution.Progress
import dev.fusion.spark.substrait.Operators
import org.apache.spark.{Partition, SparkContext, TaskContext}
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, UnsafeProjection}
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.vectorized.ColumnarBatch

/**
 * All the rows of a stage, as runs of the engine's blocks. They travel as plain byte arrays, which
 * Kryo knows without registration.
 */
final case class BroadcastRows(runs: Array[Array[Byte]]) {

  def source: BlockSource =
    new BlockSource(runs.iterator.flatMap(run => Block.readAll(new ByteArrayInputStream(run))))

  /** The same as Spark's own rows. */
  def decode(columns: Seq[Attribute]): Iterator[InternalRow] = {
    val input = StageInput.sole(columns)
    val plan = Operators.plan(input).substrait
    val inputs = new Inputs().stream(StageInput.tableName(0), input.columnNames.asJava, source)
    val (toRow, rows) = (UnsafeProjection.create(columns, columns), Seq.newBuilder[InternalRow])
    Using.resource(new Execution(plan, columns.length, inputs)) { execution =>
      val steps = Iterator.continually(execution.step()).takeWhile(_ != Progress.DONE)
      for (step <- steps if step == Progress.BATCH) {
        val batch = new NativeBatch(execution, columns.map(_.dataType))
        rows ++= batch.rowIterator.asScala.map(toRow(_).copy())
      }
    }
    rows.result().iterator
  }
}

private[execution] object BroadcastRows {
  private val RunBytes = 8 << 20

  /** Rows of at most this many bytes travel with their tasks, which is cheaper than a broadcast. */
  private val InlineBytes = 16 << 10

  type Runs = Array[Array[Byte]]

  /** The rows, how many they are, and the bytes of their strings. */
  def collect(stage: SparkPlan): (BroadcastRows, Long, Long) = {
    val all = Shim.runJob(stage.executeColumnar(), new Encoder(stage.output.length))
    def total(offset: Int) = all.map(task => ByteBuffer.wrap(task.head).getLong(offset)).sum
    (BroadcastRows(all.flatMap(_.tail)), total(0), total(8))
  }

  def send(rows: BroadcastRows, spark: SparkContext): Broadcast[Runs] =
    if (rows.runs.map(_.length.toLong).sum <= InlineBytes) new Inline(rows.runs)
    else spark.broadcast(rows.runs)

  /** Gives a task's two counts, and then its runs. */
  private final class Encoder(width: Int)
      extends ((TaskContext, Iterator[ColumnarBatch]) => Runs)
      with Serializable {

    override def apply(task: TaskContext, batches: Iterator[ColumnarBatch]): Runs = {
      val how = new Shuffle(new Shuffle.RoundRobin(0), 1, width, RunBytes, false)
      val (sizes, runs) =
        Block.divide(batches, how).map(e => (e.blockSizes, e.blocks(0))).toArray.unzip
      val counts = ByteBuffer.allocate(16).putLong(sizes.map(_.rows()(0)).sum)
      counts.putLong(sizes.map(_.stringBytes).sum).array +: runs
    }
  }

  private final class Inline(runs: Runs) extends Broadcast[Runs](-1) {
    override protected def getValue(): Runs = runs

    override protected def doUnpersist(blocking: Boolean): Unit = ()

    override protected def doDestroy(blocking: Boolean): Unit = ()
  }
}

/** A broadcast as the input of a stage. It is fetched only by the task that builds its table. */
private[execution] final class BroadcastInput(rows: Broadcast[BroadcastRows.Runs])
    extends StageFeed {

  private lazy val source = BroadcastRows(rows.value).source

  override def next(writer: BatchWriter): Boolean = source.next(writer)
}

/** Gives a broadcast to each task of a stage. */
private[execution] final class BroadcastRDD(
    spark: SparkContext,
    key: UUID,
    rows: Broadcast[BroadcastRows.Runs])
    extends RDD[ColumnarBatch](spark, Nil) {

  override protected def getPartitions: Array[Partition] =
    Array(BroadcastPartition(0, key.toString))

  override def compute(split: Partition, context: TaskContext): Iterator[ColumnarBatch] =
    new BroadcastInput(rows)
}

/** `key` names the broadcast among all that an executor sees. */
private[execution] final case class BroadcastPartition(index: Int, key: String) extends Partition
