package dev.fusion.spark.substrait

import java.nio.{ByteBuffer, ByteOrder}
import java.time.{DateTimeException, Instant, ZoneId, ZoneOffset}

import scala.collection.concurrent.TrieMap
import scala.jdk.CollectionConverters._

import dev.fusion.spark.Refusal
import org.apache.spark.SparkThrowable
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.util.DateTimeUtils

/** The JVM's time zone rules as literals, in the form that the engine's `zone.rs` describes. */
private[substrait] object Zones {
  val Utc: Literal = Literal(0)

  /** From so many years of recurring rules the engine can tell those of any later year. */
  private val RecurringYears = 44

  /** Listed years are quicker to look up. */
  private val ListedUntil = 2060

  private val known = TrieMap.empty[String, Literal]

  def of(zone: ZoneId): Literal = zone.normalized match {
    case fixed: ZoneOffset => Literal(fixed.getTotalSeconds)
    case _ => known.getOrElseUpdate(zone.getId, transitions(zone))
  }

  /** The zone in which `e` reads `time`. A timestamp without one shows its own digits in UTC. */
  def of(e: TimeZoneAwareExpression, time: Expression): Literal =
    of(e.zoneIdForType(time.dataType))

  def named(name: Expression): Literal = name match {
    case StringLiteral(text) =>
      try of(DateTimeUtils.getZoneId(text))
      catch {
        case _: DateTimeException | _: SparkThrowable => throw Refusal(s"the time zone $text")
      }
    case _ => throw Refusal("a time zone that is not a constant")
  }

  private def transitions(zone: ZoneId): Literal = {
    val rules = zone.getRules
    val recurs = !rules.getTransitionRules.isEmpty
    val lastOwnYear = rules.getTransitions.asScala.lastOption.fold(0)(_.getDateTimeAfter.getYear)
    val lastYear = ListedUntil.max(lastOwnYear + RecurringYears)
    val all = Iterator
      .iterate(rules.nextTransition(Instant.MIN))(last => rules.nextTransition(last.getInstant))
      .takeWhile(next => next != null && next.getDateTimeAfter.getYear <= lastYear)
      .toSeq
    val bytes = ByteBuffer.allocate(5 + 12 * all.length).order(ByteOrder.LITTLE_ENDIAN)
    val first = rules.getOffset(Instant.MIN).getTotalSeconds
    bytes.put((if (recurs) 1 else 0).toByte).putInt(first)
    for (each <- all) bytes.putLong(each.toEpochSecond).putInt(each.getOffsetAfter.getTotalSeconds)
    if (all.isEmpty) Literal(first) else Literal(bytes.array)
  }
}
