package dev.fusion.api

import java.util.Collections.singletonList

import dev.fusion.api.Execution.Progress
import dev.fusion.api.FusionException.Kind
import dev.fusion.spark.execution.StageInput
import dev.fusion.spark.substrait.Operators
import org.apache.spark.sql.catalyst.expressions.AttributeReference
import org.apache.spark.sql.types.LongType
import org.apache.spark.unsafe.Platform
import org.scalatest.funsuite.AnyFunSuite

/** The Java API and the JNI boundary, misused. */
class ExecutionSuite extends AnyFunSuite {
  private val plan =
    Operators.plan(StageInput(0, Seq(AttributeReference("n", LongType)()), Seq("n"))).substrait

  private def start(source: BatchSource, columns: Int = 1) =
    new Execution(plan, columns, new Inputs().stream("input0", singletonList("n"), source))

  private def column(rows: Int)(write: BatchWriter => Unit): BatchSource = batch => {
    batch.beginBatch(rows)
    batch.beginColumn()
    write(batch)
    true
  }

  private def firstBatch(execution: Execution): Long =
    try {
      while (execution.step() != Progress.BATCH) {}
      Platform.getLong(null, execution.values(0))
    } finally execution.close()

  private def refusal(work: => Any): String = {
    val failure = intercept[FusionException](work)
    assert(failure.kind == Kind.INVALID)
    failure.getMessage
  }

  test("a batch goes in and comes out") {
    assert(firstBatch(start(column(1)(_.putLong(42)))) == 42)
  }

  test("a closed or unknown handle is an exception") {
    val execution = start(_ => false)
    execution.close()
    execution.close()
    assert(refusal(execution.step()).contains("is closed"))
    val handle =
      Native.open(plan, new Inputs().stream("input0", singletonList("n"), _ => false).wire.toArray)
    Native.close(handle)
    assert(refusal(Native.close(handle)).contains("is closed"))
    assert(refusal(Native.counts(-1)).contains("is closed"))
  }

  test("bad plans and inputs are exceptions") {
    assert(refusal(Execution.check(plan.dropRight(3))).contains("cut short"))
    refusal(Execution.check(null))
    assert(refusal(new Execution(plan, 1, new Inputs)).contains("input0"))
    assert(refusal(firstBatch(start(column(1)(_.putInt(1))))).contains("does not match"))
    assert(refusal(firstBatch(start(column(1)(_.putLong(1)), columns = 2))).contains("1 columns"))
  }

  test("a source's exception reaches the caller as it is") {
    val thrown = new IllegalStateException
    assert(intercept[IllegalStateException](firstBatch(start(_ => throw thrown))) eq thrown)
  }
}
