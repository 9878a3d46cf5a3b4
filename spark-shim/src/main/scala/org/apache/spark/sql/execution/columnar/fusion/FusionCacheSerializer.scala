package org.apache.spark.sql.execution.columnar.fusion

import java.util.Arrays

import dev.fusion.api.CacheEncoder
import dev.fusion.api.CacheEncoder.Kind
import dev.fusion.spark.Settings
import dev.fusion.spark.execution.UnsafeRows
import dev.fusion.spark.substrait.Types
import org.apache.spark.SparkConf
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, GenericInternalRow}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.columnar.CachedBatch
import org.apache.spark.sql.execution.columnar._
import org.apache.spark.sql.internal.{SQLConf, StaticSQLConf}
import org.apache.spark.sql.types._
import org.apache.spark.storage.StorageLevel
import org.apache.spark.util.Utils

/**
 * Spark's default serializer, whose columns the engine compresses. The format, the batches and
 * their statistics stay Spark's, so either engine reads what the other has cached.
 */
class FusionCacheSerializer extends DefaultCachedBatchSerializer {
  import FusionCacheSerializer._

  override def convertInternalRowToCachedBatch(
      input: RDD[InternalRow],
      schema: Seq[Attribute],
      storageLevel: StorageLevel,
      conf: SQLConf): RDD[CachedBatch] = {
    val types = schema.map(_.dataType).toArray
    val kinds = types.flatMap(kindOf(_))
    // Spark keeps its first serializer for later contexts, which may not have the plugin.
    val isWanted = input.context.conf.getOption(Key).contains(Name) && Settings.Enabled(conf)
    if (!isWanted || types.isEmpty || kinds.length < types.length)
      super.convertInternalRowToCachedBatch(input, schema, storageLevel, conf)
    else {
      val (size, compress) = (conf.columnBatchSize, conf.useCompression)
      input.mapPartitionsInternal[CachedBatch] { rows =>
        new Batches(rows, types, size, new CacheEncoder(Arrays.asList(kinds: _*), compress))
      }
    }
  }
}

object FusionCacheSerializer {
  private val Key = StaticSQLConf.SPARK_CACHE_SERIALIZER.key
  private val Name = classOf[FusionCacheSerializer].getName

  /** Makes it the serializer, unless the user has chosen one. */
  def offer(conf: SparkConf): Unit = conf.setIfMissing(Key, Name): Unit

  /**
   * Spark loads its serializer by name, on the first thread that caches, just after optimising. A
   * thread of the JVM's common pool cannot see `--jars`, so there the class is loaded for it.
   */
  object LoadOnBlindThreads extends Rule[LogicalPlan] {
    override def apply(plan: LogicalPlan): LogicalPlan = {
      if (conf.getConfString(Key) == Name && !Utils.classIsLoadable(Name))
        Utils.withContextClassLoader(getClass.getClassLoader) {
          val load = InMemoryRelation.getClass.getDeclaredMethod("getSerializer", classOf[SQLConf])
          load.setAccessible(true)
          load.invoke(InMemoryRelation, conf)
        }
      plan
    }
  }

  def hasDefaultFormat(scan: InMemoryTableScanExec): Boolean =
    Seq[Class[_]](classOf[DefaultCachedBatchSerializer], classOf[FusionCacheSerializer])
      .contains(scan.relation.cacheBuilder.serializer.getClass)

  /** The batches whose statistics do not rule them out. */
  def prunedBatches(scan: InMemoryTableScanExec): RDD[CachedBatch] = {
    val cache = scan.relation.cacheBuilder
    if (!scan.conf.inMemoryPartitionPruning) cache.cachedColumnBuffers
    else
      cache.cachedColumnBuffers.mapPartitionsWithIndexInternal(
        cache.serializer.buildFilter(scan.predicates, scan.relation.output))
  }

  private def kindOf(dataType: DataType): Option[Kind] =
    Some(dataType).filter(Types.isSupported).collect {
      case BooleanType => Kind.BOOLEAN
      case ByteType => Kind.BYTE
      case ShortType => Kind.SHORT
      case IntegerType | DateType | _: YearMonthIntervalType => Kind.INT
      case LongType | TimestampType | TimestampNTZType | _: DayTimeIntervalType => Kind.LONG
      case FloatType => Kind.FLOAT
      case DoubleType => Kind.WORD
      case of: DecimalType if of.precision <= Decimal.MAX_LONG_DIGITS => Kind.WORD
      case _: StringType => Kind.STRING
      case BinaryType | _: DecimalType | _: ArrayType | _: MapType | _: StructType => Kind.BYTES
    }

  private final class Batches(
      rows: Iterator[InternalRow],
      types: Array[DataType],
      mostRows: Int,
      encoder: CacheEncoder)
      extends Iterator[CachedBatch] {

    private val asUnsafe = new UnsafeRows(types)

    override def hasNext: Boolean = rows.hasNext

    override def next(): CachedBatch = {
      val statistics = types.map(ColumnBuilder(_, 1).columnStats)
      var count = 0
      var bytes = 0L
      while (rows.hasNext && count < mostRows && bytes < ColumnBuilder.MAX_BATCH_SIZE_IN_BYTE) {
        val row = asUnsafe(rows.next())
        row.writeTo(encoder.nextRow(row.getSizeInBytes))
        bytes = 0
        var column = 0
        while (column < statistics.length) {
          statistics(column).gatherStats(row, column)
          bytes += statistics(column).sizeInBytes
          column += 1
        }
        count += 1
      }
      val all = new GenericInternalRow(statistics.flatMap(_.collectedStatistics))
      DefaultCachedBatch(count, encoder.finish(), all)
    }
  }
}
