// Runs examples/data/totals.json on three orders in memory, and prints each city's total.
//
//   cc bindings/c/example.c -Idist -Ldist -lfusion -Wl,-rpath,"$PWD/dist" -o example
//   ./example examples/data/totals.json

#include <fusion.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// The table. All of it is static, so releasing only marks a structure as released.

static const int32_t city_offsets[] = {0, 4, 8, 12};
static const int64_t cents[] = {500, 700, 400};

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }
static void release_stream(struct ArrowArrayStream *stream) { stream->release = NULL; }

static int orders_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
  static struct ArrowSchema city = {.format = "u", .name = "city", .release = release_schema};
  static struct ArrowSchema amount = {.format = "l", .name = "cents", .release = release_schema};
  static struct ArrowSchema *columns[] = {&city, &amount};
  (void)stream;
  *out = (struct ArrowSchema){
      .format = "+s", .name = "", .n_children = 2, .children = columns, .release = release_schema};
  return 0;
}

static const char *orders_error(struct ArrowArrayStream *stream) {
  (void)stream;
  return NULL;
}

static int orders_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
  static const void *city_buffers[] = {NULL, city_offsets, "OsloLimaOslo"};
  static const void *cents_buffers[] = {NULL, cents}, *no_nulls[] = {NULL};
  static struct ArrowArray city = {
      .length = 3, .n_buffers = 3, .buffers = city_buffers, .release = release_array};
  static struct ArrowArray amount = {
      .length = 3, .n_buffers = 2, .buffers = cents_buffers, .release = release_array};
  static struct ArrowArray *columns[] = {&city, &amount};
  int *batches_left = stream->private_data;
  *out = (struct ArrowArray){
      .length = 3, .n_buffers = 1, .buffers = no_nulls, .n_children = 2, .children = columns};
  // A released array ends the stream.
  out->release = (*batches_left)-- > 0 ? release_array : NULL;
  return 0;
}

static void check(int failed, const char *message) {
  if (failed) {
    fprintf(stderr, "error: %s\n", message);
    exit(1);
  }
}

static void check_status(FusionStatus status) {
  check(status != FUSION_STATUS_OK, fusion_last_error());
}

// Strings come as Arrow's views: up to 12 bytes lie in the view itself.
static void print_row(const struct ArrowArray *batch, int64_t row) {
  const struct ArrowArray *cities = batch->children[0], *totals = batch->children[1];
  const int32_t *view = (const int32_t *)cities->buffers[1] + 4 * (cities->offset + row);
  const char *city = view[0] <= 12 ? (const char *)&view[1]
                                   : (const char *)cities->buffers[2 + view[2]] + view[3];
  int64_t total = ((const int64_t *)totals->buffers[1])[totals->offset + row];
  printf("%.*s %" PRId64 "\n", (int)view[0], city, total);
}

int main(int argc, char **argv) {
  static char plan[1 << 16];
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  check(!file, "give the path of totals.json");
  size_t length = fread(plan, 1, sizeof plan, file);
  fclose(file);

  int batches_left = 1;
  struct ArrowArrayStream result, orders = {.get_schema = orders_schema,
                                            .get_next = orders_next,
                                            .get_last_error = orders_error,
                                            .release = release_stream,
                                            .private_data = &batches_left};
  FusionQuery *query;
  FusionRun *run;
  check_status(fusion_query_new(plan, length, &query));
  check_status(fusion_run_new(query, &run));
  check_status(fusion_run_table_stream(run, "orders", &orders));
  check_status(fusion_run_start(run, 2, &result));
  fusion_run_free(run);
  fusion_query_free(query);

  for (;;) {
    struct ArrowArray batch;
    if (result.get_next(&result, &batch) != 0) check(1, result.get_last_error(&result));
    if (!batch.release) break;
    for (int64_t row = 0; row < batch.length; row++) print_row(&batch, row);
    batch.release(&batch);
  }
  result.release(&result);
  return 0;
}
