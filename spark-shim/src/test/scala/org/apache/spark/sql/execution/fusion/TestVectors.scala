package org.apache.spark.sql.execution.fusion

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.RowToColumnConverter
import org.apache.spark.sql.execution.vectorized.{OnHeapColumnVector, WritableColumnVector}
import org.apache.spark.sql.types.StructType
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}

/** Spark's own conversion of rows to columns, which is private to its package. */
object TestVectors {
  def of(schema: StructType, rows: Seq[InternalRow]): ColumnarBatch = {
    val vectors = OnHeapColumnVector.allocateColumns(rows.length, schema)
    val converter = new RowToColumnConverter(schema)
    rows.foreach(converter.convert(_, vectors.toArray[WritableColumnVector]))
    new ColumnarBatch(vectors.toArray[ColumnVector], rows.length)
  }
}
