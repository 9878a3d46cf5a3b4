// Checks what fusion.h promises. test_c.py writes the plans, and t.parquet with x from 0 to 99,999.

#include <assert.h>
#include <errno.h>
#include <fusion.h>
#include <stdio.h>
#include <string.h>

#define SUCCEEDS(call) assert((call) == FUSION_STATUS_OK)
#define FAILS(call, status, cause) \
  assert((call) == FUSION_STATUS_##status && strstr(fusion_last_error(), cause))

static FusionQuery *compile(const char *path) {
  char plan[4096];
  FILE *file = fopen(path, "rb");
  FusionQuery *query;
  SUCCEEDS(fusion_query_new(plan, fread(plan, 1, sizeof plan, file), &query));
  fclose(file);
  return query;
}

// The run outlives its query.
static FusionRun *set_up(const char *plan) {
  FusionQuery *query = compile(plan);
  FusionRun *run;
  SUCCEEDS(fusion_run_new(query, &run));
  fusion_query_free(query);
  SUCCEEDS(fusion_run_table_path(run, "t", "t.parquet"));
  return run;
}

static void a_query_describes_itself(void) {
  FusionQuery *query = compile("at_least");
  assert(strcmp(fusion_query_table(query, 0), "t") == 0 && !fusion_query_table(query, 1));
  struct ArrowSchema schema;
  SUCCEEDS(fusion_query_schema(query, &schema));
  fusion_query_free(query);
  assert(schema.n_children == 1 && strcmp(schema.children[0]->format, "l") == 0);
  schema.release(&schema);
}

static void a_result_is_a_table_of_another_run(void) {
  FusionRun *first = set_up("at_least"), *second = set_up("at_least");
  struct ArrowArrayStream between, result;
  SUCCEEDS(fusion_run_parameter(first, 0, "99999"));
  SUCCEEDS(fusion_run_parameter(second, 0, "0"));
  SUCCEEDS(fusion_run_memory(first, 1 << 20));
  SUCCEEDS(fusion_run_start(first, 0, &between));
  SUCCEEDS(fusion_run_table_stream(second, "t", &between));
  assert(!between.release);
  FAILS(fusion_run_table_stream(second, "t", &between), INVALID, "released");
  SUCCEEDS(fusion_run_start(second, 2, &result));
  FAILS(fusion_run_start(first, 1, &between), INVALID, "started already");
  fusion_run_free(first);
  fusion_run_free(second);

  struct ArrowArray batch;
  assert(result.get_next(&result, &batch) == 0);
  result.release(&result);
  const struct ArrowArray *x = batch.children[0];
  assert(batch.length == 1 && ((const int64_t *)x->buffers[1])[x->offset] == 99999);
  batch.release(&batch);
}

static void wrong_arguments_are_errors(void) {
  FusionQuery *query;
  FAILS(fusion_query_new("SELECT 1", 8, &query), INVALID, "SQL");
  assert(!query);
  FAILS(fusion_query_new(NULL, 0, &query), INVALID, "`plan` is NULL");
  FAILS(fusion_run_new(NULL, NULL), INVALID, "NULL");
  FusionRun *run = set_up("at_least");
  FAILS(fusion_run_table_path(run, "t", "gone"), IO, "gone");
  FAILS(fusion_run_table_path(run, "\xff", "t.parquet"), INVALID, "UTF-8");
  FAILS(fusion_run_parameter(run, 0, "many"), INVALID, "many");
  FAILS(fusion_run_parameter(run, 1, NULL), INVALID, "no parameter");
  struct ArrowArrayStream result;
  FAILS(fusion_run_start(run, 1, &result), INVALID, "parameter");
  assert(!result.release);
  fusion_run_free(run);
  fusion_run_free(NULL);
}

static void the_stream_fails_and_stays_failed(const char *plan, int cancel, const char *cause) {
  FusionRun *run = set_up(plan);
  struct ArrowArrayStream result;
  struct ArrowArray batch;
  SUCCEEDS(fusion_run_start(run, 2, &result));
  if (cancel) fusion_run_cancel(run);
  for (int attempt = 0; attempt < 2; attempt++) {
    assert(result.get_next(&result, &batch) == EINVAL);
    assert(strstr(result.get_last_error(&result), cause));
  }
  result.release(&result);
  fusion_run_free(run);
}

int main(void) {
  a_query_describes_itself();
  a_result_is_a_table_of_another_run();
  wrong_arguments_are_errors();
  the_stream_fails_and_stays_failed("inverses", 0, "division by zero");
  the_stream_fails_and_stays_failed("endless", 1, "cancelled");
  return 0;
}
