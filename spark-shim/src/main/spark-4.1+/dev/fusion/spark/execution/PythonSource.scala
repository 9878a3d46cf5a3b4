package dev.fusion.spark.execution

import java.nio.ByteBuffer

import scala.jdk.CollectionConverters._

import dev.fusion.api.{ArrowOutput, BatchSource, BatchWriter}
import org.apache.arrow.vector._
import org.apache.arrow.vector.complex.{ListVector, MapVector, StructVector}
import org.apache.spark.TaskContext
import org.apache.spark.sql.catalyst.expressions.{Attribute, SpecializedGetters, UnsafeProjection}
import org.apache.spark.sql.execution.python.fusion.PythonCall
import org.apache.spark.sql.types._
import org.apache.spark.sql.vectorized.{ArrowColumnVector, ColumnarBatch, ColumnVector}

/** One task's exchange with Python: a stage's `input` goes out, and `results` feed another. */
private[execution] final class PythonSource(
    call: PythonCall,
    input: Iterator[ColumnarBatch],
    arrow: ArrowOutput,
    results: Seq[Attribute],
    context: TaskContext)
    extends BatchSource {

  private val sent = new NativeArrowBatches(input, arrow, context)
  private lazy val answers = call.run(sent, context).filter(_.numRows > 0)
  private lazy val toRow = UnsafeProjection.create(results, results)

  override def next(writer: BatchWriter): Boolean = answers.hasNext && {
    val batch = answers.next()
    val columns = results.indices.map(batch.column(_).asInstanceOf[ArrowColumnVector])
    val vectors = columns.map(_.getValueVector.asInstanceOf[FieldVector])
    if (vectors.lazyZip(results).forall((own, as) => isExactly(own, as.dataType, as.nullable))) {
      writer.beginArrow(batch.numRows)
      for (vector <- vectors) {
        writer.beginArrowColumn()
        copy(vector, writer)
      }
    } else Values.write(asSparkReads(batch), results.map(_.dataType), writer)
    writer.prependHeld(arrow)
    true
  }

  private def isExactly(vector: FieldVector, of: DataType, nullable: Boolean): Boolean = {
    def has(parent: FieldVector, parts: (DataType, Boolean)*) = parent.getChildrenFromFields.asScala
      .corresponds(parts) { case (child, (part, isNullable)) => isExactly(child, part, isNullable) }
    (nullable || vector.getNullCount == 0) && ((vector, of) match {
      case (map: MapVector, MapType(key, value, hasNulls)) =>
        has(map.getDataVector, key -> false, value -> hasNulls)
      case (_: MapVector, _) => false
      case (_: ListVector, ArrayType(element, hasNulls)) => has(vector, element -> hasNulls)
      case (_: StructVector, StructType(fields)) =>
        has(vector, fields.toSeq.map(field => field.dataType -> field.nullable): _*)
      case _ => new ArrowColumnVector(vector).dataType == of
    })
  }

  private def copy(vector: FieldVector, writer: BatchWriter): Unit = {
    val offsetBytes = vector match {
      case _: BaseVariableWidthVector | _: ListVector => 4
      case _: BaseLargeVariableWidthVector => 8
      case _ => 0
    }
    val buffers = vector.getFieldBuffers.asScala.map(_.nioBuffer)
    if (vector.getNullCount == 0) buffers(0) = ByteBuffer.allocate(0)
    writer.putArrowArray(vector.getValueCount, offsetBytes, buffers.asJava)
    vector.getChildrenFromFields.forEach(copy(_, writer))
  }

  /** For columns that are not quite as declared, which Spark either converts or fails on. */
  private def asSparkReads(batch: ColumnarBatch): ColumnarBatch = {
    val all = batch.rowIterator.asScala.map(toRow(_).copy()).toArray
    val columns = Array.tabulate[ColumnVector](results.length) { i =>
      new PartColumn(results(i).dataType, all.length) {
        override protected def holder(row: Int): SpecializedGetters = all(row)

        override protected def place(row: Int): Int = i
      }
    }
    new ColumnarBatch(columns, all.length)
  }
}
