package dev.fusion.spark

/**
 * What share of a query is native, and why the rest is not. Its text is EXPLAIN's Fusion section.
 *
 * @param nativeOperators
 *   how many operators, scans and exchanges Fusion runs
 * @param sparkOperators
 *   how many Spark runs
 */
final class Report private[spark] (
    val nativeOperators: Int,
    val sparkOperators: Int,
    text: String) {

  /** The share of the operators that is native, from 0 to 1. */
  def share: Double = nativeOperators.toDouble / (nativeOperators + sparkOperators).max(1)

  override def toString: String = text
}
