package org.apache.spark.sql.fusion

import org.apache.spark.util.sketch.BloomFilter

trait TestsChangedIn41 {

  /** An empty one of each format. */
  def bloomFilters(items: Long, bits: Long): Seq[BloomFilter] =
    Seq(BloomFilter.create(items, bits))
}
