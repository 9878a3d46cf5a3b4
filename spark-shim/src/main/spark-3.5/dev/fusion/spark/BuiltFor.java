package dev.fusion.spark;

final class BuiltFor {
  static final String SPARK = "3.5";

  private BuiltFor() {}
}
