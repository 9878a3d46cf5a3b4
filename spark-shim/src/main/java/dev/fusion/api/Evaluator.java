package dev.fusion.api;

/**
 * Evaluates the calls of a plan that have the option {@code host}, a batch at a time. It is called
 * on the thread that steps the query, and only for rows that the query evaluates.
 *
 * <p>The layout of a batch has its rows, how many of them are done, and then two addresses for the
 * result and for each argument, as {@link Execution#values} and {@link Execution#validity} have
 * them. The result starts as all NULL. A string result is two longs: where it starts in {@link
 * #takeBytes}, and its length.
 */
public interface Evaluator {
  int ROWS = 0;
  int DONE = 1;
  int RESULT = 2;
  int ARGUMENTS = 4;

  /**
   * Evaluates at least one row, in order, and counts them in the layout. What it throws is the
   * failure of the next row, and {@link Execution#step} throws it after the rows before that.
   */
  void evaluate(int expression, long[] layout);

  /** The strings of the last batch. */
  byte[] takeBytes();
}
