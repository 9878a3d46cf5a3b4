package dev.fusion.api;

import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/**
 * What an {@link Execution} has done so far.
 *
 * @param compileNanos the part of the pipelines' time that went into making machine code
 * @param peakBytes the most that its {@link MemoryPool} has held, for other runs too
 * @param pipelineNanos the time in each pipeline, without that in a {@link BatchSource}
 * @param rows the rows of each relation that has a {@code rel_anchor}, by that
 */
public record Measures(
    long compileNanos,
    long peakBytes,
    long spilledBytes,
    long[] pipelineNanos,
    Map<Integer, Long> rows) {

  public static Measures of(Execution run) {
    long[] all = Native.measures(run.handle);
    Reference.reachabilityFence(run);
    int end = 4 + (int) all[3];
    return new Measures(all[0], all[1], all[2], Arrays.copyOfRange(all, 4, end), pairs(all, end));
  }

  /** For each anchor whose rows a run of the plan counts, the pipeline that gives them. */
  public static Map<Integer, Long> pipelinesOfAnchors(byte[] plan) {
    Native.load();
    return pairs(Native.anchors(plan), 0);
  }

  private static Map<Integer, Long> pairs(long[] numbers, int start) {
    Map<Integer, Long> pairs = new HashMap<>();
    for (int i = start; i < numbers.length; i += 2) {
      pairs.put((int) numbers[i], numbers[i + 1]);
    }
    return pairs;
  }
}
