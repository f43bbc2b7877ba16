/* Prints a table with a row for each label, as CSV. */
#include "base/math.h"
#include "base/types.h"
#include "commands/commands.h"
#include "commands/job.h"
#include "commands/scalars.h"
#include "ferry/standard.h"
#include "terminal/signals.h"

#include <inttypes.h>

/* The outputs of the standard kernel `measure`, and the bits of its `wanted`. */
typedef enum table { SIZES, SUMS, MINIMA, MAXIMA, MOMENTS, BEGINS, ENDS, TABLE_COUNT } table;
static const char *const table_names[] = {"sizes",   "sums",   "minima", "maxima",
                                          "moments", "begins", "ends"};
enum { OF_VALUES = 1 | 2, OF_PLACES = 4 | 8 | 16 };

typedef struct survey {
    job job;
    ferry_kernel *maximum, *measure;
    ferry_array *labels, *values; /* `values` may be NULL */
    ferry_layout layout;          /* of the labels */
    int64_t count;
    ferry_array *tables[TABLE_COUNT];
    ferry_type types[TABLE_COUNT];
} survey;

/* ---- Measuring ---- */

static outcome open_array(survey *self, const char *word, ferry_array **view,
                          ferry_layout *layout) {
    array_name name;
    array_file *file;
    TRY(parse_array_name(word, &name));
    TRY(open_input(&self->job, &name, &file, view));
    TRY(check(ferry_get_layout(*view, layout)));
    if (layout->type == FERRY_RAW || fy_is_complex(layout->type) || layout->rank == 0)
        return FAIL("%s must hold real numbers of up to 64 bits, and have an axis", word);
    return SUCCEEDED;
}

static outcome open_arrays(survey *self, const command_line *line) {
    TRY(open_array(self, line->words[0], &self->labels, &self->layout));
    if (fy_is_float(self->layout.type))
        return FAIL("labels must be integers, but %s holds %s", line->words[0],
                    ferry_type_name(self->layout.type));
    return line->word_count > 1
               ? open_array(self, line->words[1], &self->values, &(ferry_layout){0})
               : SUCCEEDED;
}

static outcome compile(survey *self, const char *name, ferry_kernel **kernel) {
    ferry_source source;
    TRY(check(ferry_standard_source(name, &source)));
    return check(ferry_compile_source(self->job.context, &source, kernel));
}

/* The greatest label is the number of rows. */
static ferry_status count_labels(survey *self, ferry_array *greatest, ferry_job_options options) {
    for (int axis = 0; axis < self->layout.rank; axis++)
        if (self->layout.shape[axis] == 0)
            return FERRY_OK;
    options.event = NULL;
    options.blocks = true;
    ferry_arg args[] = {{"src", self->labels}, {"dst", greatest}};
    FY_TRY(ferry_launch_with(self->maximum, FY_COUNT_OF(args), args, &options));
    FY_TRY(ferry_read(greatest));
    int64_t label = fy_load_number(self->layout.type, ferry_data(greatest)).i;
    self->count = label >= 0 ? label : self->layout.type == FERRY_U64 ? INT64_MAX : 0;
    return FERRY_OK;
}

static outcome fill_tables(survey *self, const ferry_job_options *options) {
    enum { GIVEN = 4 };
    ferry_arg args[GIVEN + TABLE_COUNT] = {
        {"src", self->values ? self->values : self->labels},
        {"labels", self->labels},
        {"count", .scalar = ferry_int(self->count)},
        {"wanted", .scalar = ferry_int(OF_PLACES | (self->values ? OF_VALUES : 0))}};
    for (table i = 0; i < TABLE_COUNT; i++) {
        ferry_layout layout;
        TRY(check(ferry_infer(self->measure, GIVEN, args, table_names[i], &layout)));
        TRY(allocate_array(&self->job, &layout, &self->tables[i]));
        self->types[i] = layout.type;
        args[GIVEN + i] = (ferry_arg){table_names[i], self->tables[i], .fetch = true};
    }
    return await_job(&self->job,
                     ferry_launch_with(self->measure, FY_COUNT_OF(args), args, options));
}

/* ---- Printing ---- */

static const void *cell(const survey *self, table which, int64_t index) {
    return (char *)ferry_data(self->tables[which]) +
           (size_t)index * ferry_type_size(self->types[which]);
}

static void print_cell(const survey *self, table which, int64_t index) {
    printf(",%s", format_element(self->types[which], cell(self, which, index)).text);
}

static void print_mean(const survey *self, table which, int64_t index, int64_t size) {
    ferry_type type = self->types[which];
    fy_number sum = fy_load_number(type, cell(self, which, index));
    double total = fy_is_float(type) ? sum.f : type == FERRY_U64 ? (double)sum.u : (double)sum.i;
    printf(",%s", format_element(FERRY_F64, &(double){total / (double)size}).text);
}

static void print_row(const survey *self, int64_t row, int64_t size) {
    int rank = self->layout.rank;
    printf("%" PRId64 ",%" PRId64, row + 1, size);
    for (int axis = 0; axis < rank; axis++) {
        print_mean(self, MOMENTS, row * rank + axis, size);
        print_cell(self, BEGINS, row * rank + axis);
        print_cell(self, ENDS, row * rank + axis);
    }
    if (self->values) {
        print_cell(self, SUMS, row);
        print_mean(self, SUMS, row, size);
        print_cell(self, MINIMA, row);
        print_cell(self, MAXIMA, row);
    }
    putchar('\n');
}

static outcome print_table(const survey *self) {
    fputs("label,size", stdout);
    for (int axis = 0; axis < self->layout.rank; axis++)
        printf(",centre%d,begin%d,end%d", axis, axis, axis);
    puts(self->values ? ",sum,mean,minimum,maximum" : "");
    const int64_t *sizes = ferry_data(self->tables[SIZES]);
    for (int64_t row = 0; row < self->count; row++) {
        TRY(check_interruption());
        if (sizes[row] > 0)
            print_row(self, row, sizes[row]);
    }
    return SUCCEEDED;
}

static outcome measure(survey *self, const command_line *line) {
    if (line->word_count < 1 || line->word_count > 2)
        return MISUSE("measure takes one or two arrays: ferry measure LABELS [VALUES]");
    TRY(begin_job(&self->job, line, false));
    TRY(compile(self, "maximum", &self->maximum));
    TRY(compile(self, "measure", &self->measure));
    TRY(open_arrays(self, line));
    ferry_array *greatest;
    TRY(allocate_array(&self->job, &(ferry_layout){self->layout.type}, &greatest));
    ferry_job_options options;
    TRY(prepare_job(&self->job, &options));
    ferry_status counted = count_labels(self, greatest, options);
    TRY(counted == FERRY_OK ? fill_tables(self, &options) : await_job(&self->job, counted));
    TRY(print_table(self));
    return commit_job(&self->job);
}

outcome command_measure(command_line *line) {
    survey self = {0};
    outcome result = measure(&self, line);
    ferry_release_kernel(self.maximum);
    ferry_release_kernel(self.measure);
    end_job(&self.job);
    return result;
}
