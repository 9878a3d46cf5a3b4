import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.plans.logical.GlobalLimit;
import org.apache.spark.sql.catalyst.plans.logical.LocalLimit;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.plans.logical.Sort;
import org.apache.spark.sql.catalyst.plans.logical.WithCTE;
import org.apache.spark.sql.execution.BaseSubqueryExec;
import org.apache.spark.sql.execution.ColumnarToRowTransition;
import org.apache.spark.sql.execution.InputAdapter;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.WholeStageCodegenExec;
import org.apache.spark.sql.execution.adaptive.AQEShuffleReadExec;
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanExec;
import org.apache.spark.sql.execution.adaptive.QueryStageExec;
import org.apache.spark.sql.execution.exchange.ReusedExchangeExec;

/** What the benchmarks read from Spark's plans. */
final class Plans {
  private Plans() {}

  /** Scala 2.12 and 2.13 have no converter in common that is not deprecated. */
  private static <T> List<T> asJava(scala.collection.Iterable<T> items) {
    List<T> list = new ArrayList<>();
    items.foreach(list::add);
    return list;
  }

  /**
   * The operators that worked on rows in an executed plan and its subqueries, less the conversion
   * of each one's result to rows.
   */
  static List<String> operators(SparkPlan plan) {
    List<String> names = new ArrayList<>();
    addOperators(plan, true, names);
    return names;
  }

  private static void addOperators(SparkPlan plan, boolean atResult, List<String> names) {
    if (plan instanceof AdaptiveSparkPlanExec adaptive) {
      addOperators(adaptive.executedPlan(), atResult, names);
    } else if (plan instanceof QueryStageExec stage) {
      addOperators(stage.plan(), atResult, names);
    } else {
      boolean plumbing =
          plan instanceof WholeStageCodegenExec
              || plan instanceof InputAdapter
              || plan instanceof AQEShuffleReadExec
              || plan instanceof ReusedExchangeExec
              || plan instanceof BaseSubqueryExec
              || (atResult && plan instanceof ColumnarToRowTransition);
      if (!plumbing) {
        names.add(plan.nodeName().strip().split(" ")[0]);
      }
      asJava(plan.children()).forEach(child -> addOperators(child, atResult && plumbing, names));
      asJava(plan.subqueries()).forEach(subquery -> addOperators(subquery, true, names));
    }
  }

  /** An answer's "order" and "cut", as xtask/src/bench/answers.rs describes them. */
  static Map<String, Object> order(LogicalPlan query, int rows) {
    List<ExprId> output = asJava(query.output()).stream().map(Attribute::exprId).toList();
    boolean limited = false;
    LogicalPlan plan = query instanceof WithCTE with ? with.plan() : query;
    while (plan instanceof GlobalLimit || plan instanceof LocalLimit || plan instanceof Project) {
      limited |= plan instanceof GlobalLimit limit && limit.maxRows().contains((long) rows);
      plan = plan.children().head();
    }
    List<SortOrder> keys = plan instanceof Sort sort ? asJava(sort.order()) : List.of();
    List<Integer> columns =
        keys.stream()
            .map(key -> key.child() instanceof Attribute a ? output.indexOf(a.exprId()) : -1)
            .takeWhile(column -> column >= 0)
            .toList();
    boolean allKeysShown = !keys.isEmpty() && columns.size() == keys.size();
    return Map.of("order", columns, "cut", limited && allKeysShown);
  }
}
