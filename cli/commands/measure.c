/* Prints a table with a row for each label, as CSV. */
#include "base/math.h"
#include "base/types.h"
#include "commands/commands.h"
#include "commands/job.h"
#include "commands/scalars.h"
#include "ferry/standard.h"
#include "terminal/signals.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The outputs of the standard kernel `measure`, and the bits of its `wanted`. */
typedef enum table { SIZES, SUMS, MINIMA, MAXIMA, MOMENTS, BEGINS, ENDS, TABLE_COUNT } table;
static const char *const table_names[] = {"sizes",   "sums",   "minima", "maxima",
                                          "moments", "begins", "ends"};
enum { OF_VALUES = 1 | 2, OF_PLACES = 4 | 8 | 16 };

/* Tables have a row for each number up to the greatest label, unless that is above FEW_ROWS and
 * under one in SPARSENESS of those numbers is a label. */
enum { FEW_ROWS = 1 << 18, SPARSENESS = 8 };

typedef struct survey {
    job job;
    ferry_kernel *maximum, *measure, *sample, *measure_keys;
    ferry_array *labels, *values; /* `values` may be NULL */
    ferry_layout layout;          /* of the labels */
    int64_t count;                /* of rows */
    ferry_array *keys; /* 0 and then each row's label, as u64; NULL if they are 1, 2... */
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
    if (line->word_count == 1)
        return SUCCEEDED;
    ferry_layout own;
    TRY(open_array(self, line->words[1], &self->values, &own));
    if (own.rank != self->layout.rank)
        return FAIL("%s and %s must have the same shape, but have %d and %d axes", line->words[0],
                    line->words[1], self->layout.rank, own.rank);
    for (int axis = 0; axis < own.rank; axis++)
        if (own.shape[axis] != self->layout.shape[axis])
            return FAIL("%s and %s must have the same shape, but their extents on axis %d are "
                        "%" PRId64 " and %" PRId64,
                        line->words[0], line->words[1], axis, self->layout.shape[axis],
                        own.shape[axis]);
    return SUCCEEDED;
}

/* `name` is a kernel in the same file as the standard one. */
static outcome compile(survey *self, const char *standard, const char *name,
                       ferry_kernel **kernel) {
    ferry_source source;
    TRY(check(ferry_standard_source(standard, &source)));
    source.kernel = name;
    return check(ferry_compile_source(self->job.context, &source, kernel));
}

static ferry_status allocate_list(const survey *self, int64_t length, ferry_array **list) {
    return ferry_allocate(self->job.context, &(ferry_layout){FERRY_U64, 1, {length}}, list);
}

/* The steps of a binary search in the keys. */
static ferry_arg search_bits(const survey *self) {
    int bits = 0;
    while (self->count >> bits)
        bits++;
    return (ferry_arg){"bits", .scalar = ferry_int(bits)};
}

static int compare_keys(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* Adds to the keys those of the slots that are not 0. */
static ferry_status add_keys(survey *self, const uint64_t *slots, int64_t room) {
    int64_t known = self->count + 1, total = known;
    for (int64_t i = 0; i < room; i++)
        total += slots[i] != 0;
    ferry_array *old = self->keys, *grown;
    FY_TRY(ferry_read(old));
    FY_TRY(allocate_list(self, total, &grown));
    self->keys = grown;
    ferry_status status = ferry_overwrite(grown);
    if (status == FERRY_OK) {
        uint64_t *keys = memcpy(ferry_data(grown), ferry_data(old), (size_t)known * sizeof *keys);
        for (int64_t i = 0; i < room; i++)
            if (slots[i] != 0)
                keys[known++] = slots[i];
        qsort(keys, (size_t)total, sizeof *keys, compare_keys);
        self->count = total - 1;
    }
    ferry_release(old);
    return status;
}

/* One pass over the labels, which finds more keys unless there are none. */
static ferry_status sample_labels(survey *self, const ferry_job_options *options) {
    int64_t room = fy_max(FEW_ROWS, SPARSENESS * self->count);
    ferry_array *slots;
    FY_TRY(allocate_list(self, room, &slots));
    ferry_arg args[] = {
        {"labels", self->labels}, {"keys", self->keys}, {"slots", slots}, search_bits(self)};
    ferry_status status = ferry_launch_with(self->sample, FY_COUNT_OF(args), args, options);
    if (status == FERRY_OK)
        status = ferry_read(slots);
    if (status == FERRY_OK)
        status = add_keys(self, ferry_data(slots), room);
    ferry_release(slots);
    return status;
}

/* Finds the keys, but stops and keeps none once the labels prove not to be sparse. */
static ferry_status list_labels(survey *self, uint64_t greatest, const ferry_job_options *options) {
    FY_TRY(allocate_list(self, 1, &self->keys));
    while ((uint64_t)self->count < greatest / SPARSENESS) {
        int64_t before = self->count;
        ferry_status status = sample_labels(self, options);
        if (status == FERRY_ERROR_MEMORY && greatest <= INT32_MAX)
            break; /* The keys must fit the device, but the tables need not. */
        FY_TRY(status);
        if (self->count == before)
            return FERRY_OK;
    }
    ferry_release(self->keys);
    self->keys = NULL;
    self->count = (int64_t)greatest;
    return FERRY_OK;
}

static ferry_status choose_rows(survey *self, ferry_array *greatest, ferry_job_options options) {
    for (int axis = 0; axis < self->layout.rank; axis++)
        if (self->layout.shape[axis] == 0)
            return FERRY_OK;
    options.event = NULL;
    options.blocks = true;
    ferry_arg args[] = {{"src", self->labels}, {"dst", greatest}};
    FY_TRY(ferry_launch_with(self->maximum, FY_COUNT_OF(args), args, &options));
    FY_TRY(ferry_read(greatest));
    fy_number label = fy_load_number(self->layout.type, ferry_data(greatest));
    if (fy_is_signed_integer(self->layout.type) && label.i < 0)
        return FERRY_OK;
    if (label.u > FEW_ROWS)
        return list_labels(self, label.u, &options);
    self->count = label.i;
    return FERRY_OK;
}

/* A sum of 64-bit integers would wrap. */
static bool has_wide_values(const survey *self) {
    ferry_layout layout;
    return self->values && ferry_get_layout(self->values, &layout) == FERRY_OK &&
           ferry_type_size(layout.type) == sizeof(int64_t);
}

static outcome fill_tables(survey *self, const ferry_job_options *options) {
    enum { GIVEN = 4, FOR_KEYS = 2 };
    ferry_arg args[GIVEN + TABLE_COUNT + FOR_KEYS] = {
        {"src", self->values ? self->values : self->labels},
        {"labels", self->labels},
        {"count", .scalar = ferry_int(self->count)},
        {"wanted", .scalar = ferry_int(OF_PLACES | (self->values ? OF_VALUES : 0))}};
    for (table i = 0; i < TABLE_COUNT; i++) {
        ferry_layout layout;
        TRY(check(ferry_infer(self->measure, GIVEN, args, table_names[i], &layout)));
        if (i == SUMS && has_wide_values(self))
            layout.type = FERRY_F64;
        TRY(allocate_array(&self->job, &layout, &self->tables[i]));
        self->types[i] = layout.type;
        args[GIVEN + i] = (ferry_arg){table_names[i], self->tables[i], .fetch = true};
    }
    size_t count = GIVEN + TABLE_COUNT;
    if (self->keys) {
        args[count++] = (ferry_arg){"keys", self->keys};
        args[count++] = search_bits(self);
    }
    ferry_kernel *kernel = self->keys ? self->measure_keys : self->measure;
    TRY(await_job(&self->job, ferry_launch_with(kernel, count, args, options)));
    return self->keys ? check(ferry_read(self->keys)) : SUCCEEDED;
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
    const uint64_t *keys = self->keys ? ferry_data(self->keys) : NULL;
    printf("%" PRIu64 ",%" PRId64, keys ? keys[row + 1] : (uint64_t)row + 1, size);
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
    TRY(compile(self, "maximum", "maximum", &self->maximum));
    TRY(compile(self, "measure", "measure", &self->measure));
    TRY(compile(self, "measure", "sample_labels", &self->sample));
    TRY(compile(self, "measure", "measure_keys", &self->measure_keys));
    TRY(open_arrays(self, line));
    ferry_array *greatest;
    TRY(allocate_array(&self->job, &(ferry_layout){self->layout.type}, &greatest));
    ferry_job_options options;
    TRY(prepare_job(&self->job, &options));
    ferry_status counted = choose_rows(self, greatest, options);
    TRY(counted == FERRY_OK ? fill_tables(self, &options) : await_job(&self->job, counted));
    TRY(print_table(self));
    return commit_job(&self->job);
}

outcome command_measure(command_line *line) {
    survey self = {0};
    outcome result = measure(&self, line);
    ferry_release_kernel(self.maximum);
    ferry_release_kernel(self.measure);
    ferry_release_kernel(self.sample);
    ferry_release_kernel(self.measure_keys);
    ferry_release(self.keys);
    end_job(&self.job);
    return result;
}
