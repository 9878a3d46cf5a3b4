package dev.fusion.spark.execution

/** This Spark's progress reports match leaves with sources by their order. */
trait StreamLeaf
