package dev.fusion.spark.planning

import dev.fusion.spark.Refusal
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{LeafExpression, Nondeterministic, Predicate}
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.util.random.BernoulliCellSampler

/** Whether the next row is one that Spark's sample without replacement keeps. */
private final case class InSample(lower: Double, upper: Double, seed: Long)
    extends LeafExpression
    with Predicate
    with Nondeterministic
    with CodegenFallback {

  @transient
  private lazy val sampler = new BernoulliCellSampler[Unit](lower, upper)

  override def nullable: Boolean = false

  override def stateful: Boolean = true

  override protected def initializeInternal(partition: Int): Unit =
    sampler.setSeed(seed + partition)

  override protected def evalInternal(row: InternalRow): Any = sampler.sample() != 0
}

private object InSample {

  /** From Spark 4.2, a seed is optional. Spark then chooses one for each copy of its operator. */
  def apply(lower: Double, upper: Double, seed: Option[Long]): InSample =
    InSample(lower, upper, seed.getOrElse(throw Refusal("a sample without a seed")): Long)
}
