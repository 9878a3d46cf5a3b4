package dev.fusion.spark;

final class BuiltFor {
  static final String SPARK = "4.1";

  private BuiltFor() {}
}
