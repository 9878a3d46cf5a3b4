package dev.fusion.spark.iceberg

import dev.fusion.spark.iceberg.Column.{LastUpdated, Position, RowId}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.{ProjectExec, SparkPlan}
import org.apache.spark.sql.types.LongType

/**
 * `_row_id` and `_last_updated_sequence_number`. A row that stores no value of its own inherits one
 * from its file, so the leaf reads three more columns and a projection fills the gaps. Iceberg's
 * reader leaves no gaps, and gives NULL for the three.
 */
private[iceberg] object RowLineage {
  private val FirstRowId = Column("_lineage.first_row_id", -1, LongType)
  private val Place = Column("_lineage.position", Position, LongType)
  private val Sequence = Column("_lineage.sequence_number", -2, LongType)

  /** What a leaf reads after `columns`. */
  def extras(columns: Seq[Column]): Seq[Column] =
    if (columns.exists(own => own.id == RowId || own.id == LastUpdated))
      Seq(FirstRowId, Place, Sequence)
    else Nil

  /** A plan that gives `output`, over a `leaf` with the attributes that it needs. */
  def over(output: Seq[Attribute], columns: Seq[Column])(
      leaf: Seq[Attribute] => SparkPlan): SparkPlan = {
    val more = extras(columns).map(own => AttributeReference(own.name, own.dataType)())
    if (more.isEmpty) leaf(output)
    else {
      val inherited = Map(RowId -> Add(more(0), more(1), EvalMode.LEGACY), LastUpdated -> more(2))
      val (stored, results) = output
        .zip(columns)
        .map { case (own, column) =>
          inherited.get(column.id).fold[(Attribute, NamedExpression)](own -> own) { otherwise =>
            val read = own.newInstance()
            val whole = Coalesce(Seq(read, otherwise))
            read -> Alias(whole, own.name)(own.exprId, own.qualifier, Some(own.metadata))
          }
        }
        .unzip
      ProjectExec(results, leaf(stored ++ more))
    }
  }

  /** Iceberg's constants of one file, by field id, as the leaf needs them. */
  def constants(all: Map[Int, Any]): Map[Int, Any] = {
    val first = all.get(RowId).filter(_ != null)
    val sequence = first.flatMap(_ => all.get(LastUpdated)).filter(_ != null)
    // In a file with nothing to inherit, even stored values count for nothing.
    val unknown = Seq(RowId -> first, LastUpdated -> sequence).collect { case (id, None) => id }
    all - RowId - LastUpdated ++ unknown.map(_ -> null) ++
      Seq(FirstRowId.id -> first.orNull, Sequence.id -> sequence.orNull)
  }
}
