package org.apache.spark.sql.fusion

import org.apache.spark.util.sketch.BloomFilter

trait TestsChangedIn41 {

  /** An empty one of each format. */
  def bloomFilters(items: Long, bits: Long): Seq[BloomFilter] =
    Seq(BloomFilter.Version.V1 -> 0, BloomFilter.Version.V2 -> 77)
      .map { case (version, seed) => BloomFilter.create(version, items, bits, seed) }
}
