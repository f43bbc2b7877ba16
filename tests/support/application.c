#include "support/application.h"

#include <string.h>
#include <time.h>

enum { SIZE = 8191, ROWS = 20, COLUMNS = 30, ROUNDS = 3 };

static const char add_source[] =
    "kernel add(inout u8 a[h][w], i32 k) for (y < h, x < w) { a[y][x] += k * (x + 1) + y; }";

/* A buffer of the application's, and what it should hold. */
typedef struct scene {
    const application *app;
    ferry_native_device device;
    void *handle;
    uint8_t expected[SIZE];
} scene;

/* ROWS by COLUMNS bytes of it. */
typedef struct grid {
    int64_t offset, strides[2];
} grid;

/* They overlap, start off any alignment, and the second ends on the buffer's last byte. */
static const grid forward = {1027, {201, 3}}, backward = {SIZE - 1, {-2, -211}};

void stall(void *unused) {
    (void)unused;
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
}

ferry_native_device begin_shared_context(const application *app) {
    ferry_native_device given = app->open(), got;
    assert_ok(ferry_get_native_device(begin_context((ferry_options){.native = &given}), &got));
    assert_ptr_equal(got.context, given.context);
    assert_ptr_equal(got.queue, given.queue);
    return given;
}

static void begin_scene(scene *now, const application *app) {
    now->app = app;
    now->device = begin_shared_context(app);
    now->handle = app->allocate(&now->device, SIZE);
    random_bytes(&(rng){1}, now->expected, SIZE);
    app->write(&now->device, (ferry_native_buffer){now->handle}, now->expected, SIZE);
}

static void check_buffer(const scene *now) {
    uint8_t got[SIZE];
    now->app->read(&now->device, (ferry_native_buffer){now->handle}, got, SIZE);
    assert_memory_equal(got, now->expected, SIZE);
}

/* The buffer must outlive Ferry unharmed. */
static void end_scene(scene *now) {
    end_context();
    check_buffer(now);
    now->app->free(&now->device, now->handle);
}

static ferry_array *wrap_grid(const scene *now, grid where) {
    ferry_native_buffer buffer = {now->handle, (uint64_t)where.offset, SIZE};
    ferry_layout layout = {FERRY_U8, 2, {ROWS, COLUMNS}, {where.strides[0], where.strides[1]}};
    ferry_array *array = NULL;
    assert_ok(ferry_wrap_native(current_context(), &buffer, &layout, NULL, &array));
    return array;
}

static uint8_t *element(scene *now, grid where, int y, int x) {
    return &now->expected[where.offset + y * where.strides[0] + x * where.strides[1]];
}

static void add(scene *now, ferry_kernel *kernel, ferry_array *array, grid where, int k) {
    assert_ok(ferry_launch(kernel, ARGS({"a", array}, {"k", .scalar = ferry_int(k)})));
    for (int y = 0; y < ROWS; y++)
        for (int x = 0; x < COLUMNS; x++)
            *element(now, where, y, x) += k * (x + 1) + y;
}

static void check_host(scene *now, ferry_array *array, grid where) {
    const uint8_t *data = read_back(array);
    ferry_layout layout;
    assert_ok(ferry_get_layout(array, &layout));
    for (int y = 0; y < ROWS; y++)
        for (int x = 0; x < COLUMNS; x++)
            assert_int_equal(data[y * layout.strides[0] + x * layout.strides[1]],
                             *element(now, where, y, x));
}

void wrapped_buffers_are_worked_on_in_place(void **state) {
    scene now;
    begin_scene(&now, *state);
    ferry_kernel *kernel = compile(add_source);
    ferry_array *first = wrap_grid(&now, forward), *second = wrap_grid(&now, backward);
    add(&now, kernel, first, forward, 3);
    add(&now, kernel, second, backward, 5);
    add(&now, kernel, first, forward, 7);
    assert_ok(ferry_finish(current_context()));
    check_buffer(&now);
    assert_int_equal(current_stats().bytes_up, 0);
    assert_int_equal(current_stats().bytes_down, 0);
    assert_int_equal(current_stats().live_device_bytes, 0);
    assert_ok(ferry_release(first));
    check_host(&now, second, backward);
    assert_ok(ferry_release(second));
    end_scene(&now);
}

void copies_into_a_wrapped_buffer_leave_its_gaps(void **state) {
    scene now;
    begin_scene(&now, *state);
    uint8_t(*values)[COLUMNS] = host_memory(sizeof(uint8_t[ROWS][COLUMNS]));
    random_bytes(&(rng){2}, values, sizeof(uint8_t[ROWS][COLUMNS]));
    const grid grids[] = {forward, backward, {1, {COLUMNS + 1, 1}}, {5001, {COLUMNS, 1}}};
    for (size_t i = 0; i < sizeof grids / sizeof *grids; i++) {
        ferry_array *array = wrap_grid(&now, grids[i]);
        assert_ok(ferry_copy(array, wrap(values, FERRY_U8, SHAPE(ROWS, COLUMNS))));
        assert_ok(ferry_release(array));
        for (int y = 0; y < ROWS; y++)
            for (int x = 0; x < COLUMNS; x++)
                *element(&now, grids[i], y, x) = values[y][x];
        check_buffer(&now);
    }
    end_scene(&now);
}

static void fill_scene(scene *now, uint8_t byte) {
    now->app->fill_late(&now->device, (ferry_native_buffer){now->handle}, byte, SIZE);
    memset(now->expected, byte, SIZE);
}

/* Several rounds, since in the first a compiler outlasts the stall. A dense view is downloaded by a
 * plain copy, on another queue. */
void earlier_work_on_the_queue_comes_first(void **state) {
    const grid dense = {77, {COLUMNS, 1}};
    scene now;
    begin_scene(&now, *state);
    ferry_kernel *kernel = compile(add_source);
    for (int round = 0; round < ROUNDS; round++) {
        fill_scene(&now, (uint8_t)(10 + round));
        ferry_array *array = wrap_grid(&now, dense);
        check_host(&now, array, dense);
        assert_ok(ferry_release(array));

        fill_scene(&now, (uint8_t)(20 + round));
        array = wrap_grid(&now, forward);
        add(&now, kernel, array, forward, 3);
        assert_ok(ferry_release(array));
        check_buffer(&now);
    }
    end_scene(&now);
}

/* The application reads what an upload and a kernel left in part of a row, and overwrites it. */
static void lend_rows(const application *app, const ferry_native_device *device) {
    enum { HEIGHT = 512, WIDTH = 4099, FIRST = 5, COUNT = 1001 };
    uint8_t(*host)[WIDTH] = host_memory(sizeof(uint8_t[HEIGHT][WIDTH])), got[COUNT];
    ferry_array *array = wrap(host, FERRY_U8, SHAPE(HEIGHT, WIDTH));
    ferry_array *part = slice(array, "[-1, 5:1006]");
    ferry_kernel *kernel = compile(add_source);
    for (int round = 1; round <= ROUNDS; round++) {
        assert_ok(ferry_overwrite(array));
        memset(host, round, sizeof(uint8_t[HEIGHT][WIDTH]));
        assert_ok(ferry_launch(kernel, ARGS({"a", array}, {"k", .scalar = ferry_int(1)})));
        ferry_native_buffer buffer;
        ferry_layout layout;
        assert_ok(ferry_get_native(part, FERRY_INOUT, &buffer, &layout));
        require(layout.rank == 1 && layout.shape[0] == COUNT && layout.strides[0] == 1);
        app->read(device, buffer, got, COUNT);
        for (int x = 0; x < COUNT; x++)
            assert_int_equal(got[x], (uint8_t)(round + FIRST + x + HEIGHT));
        app->fill_late(device, buffer, 0xee, COUNT);
        assert_ok(ferry_read(array));
        for (int x = 0; x < WIDTH; x++)
            assert_int_equal(host[HEIGHT - 1][x], x >= FIRST && x < FIRST + COUNT
                                                      ? 0xee
                                                      : (uint8_t)(round + x + HEIGHT));
    }
}

void arrays_are_lent_on_the_applications_queue(void **state) {
    ferry_native_device device = begin_shared_context(*state);
    lend_rows(*state, &device);
}

void arrays_are_lent_on_ferrys_queue(void **state) {
    ferry_native_device device;
    assert_ok(ferry_get_native_device(current_context(), &device));
    lend_rows(*state, &device);
}

void check_not_wrapped(void *handle, const char *words) {
    assert_fails(ferry_wrap_native(current_context(), &(ferry_native_buffer){handle},
                                   &(ferry_layout){FERRY_U8, 1, {64}}, NULL,
                                   &(ferry_array *){NULL}),
                 FERRY_ERROR_ARGUMENT, words);
}

void check_wrap_of_part(const application *app, const ferry_native_device *device, void *whole,
                        size_t size, void *part, size_t origin) {
    enum { OFFSET = 2051, COUNT = 1000 };
    uint8_t *expected = host_memory(size), *got = host_memory(size);
    random_bytes(&(rng){4}, expected, size);
    app->write(device, (ferry_native_buffer){whole}, expected, size);
    ferry_array *array = NULL;
    assert_ok(ferry_wrap_native(current_context(), &(ferry_native_buffer){part, OFFSET},
                                &(ferry_layout){FERRY_U8, 2, {1, COUNT}}, NULL, &array));
    assert_ok(ferry_launch(compile(add_source), ARGS({"a", array}, {"k", .scalar = ferry_int(1)})));
    assert_ok(ferry_release(array));
    app->read(device, (ferry_native_buffer){whole}, got, size);
    for (int x = 0; x < COUNT; x++)
        expected[origin + OFFSET + x] += x + 1;
    assert_memory_equal(got, expected, size);
}

const ferry_foreign_parameter triple_parameters[] = {{"a"}, {"n"}};

void check_triple(ferry_foreign foreign, int first, int end) {
    uint8_t *bytes = host_memory(SIZE), before[SIZE];
    random_bytes(&(rng){3}, bytes, SIZE);
    memcpy(before, bytes, SIZE);
    ferry_array *array = wrap(bytes, FERRY_U8, SHAPE(SIZE)), *crop = NULL;
    assert_ok(ferry_upload(array));
    assert_ok(ferry_crop(array, (ferry_range[]){{first, end}}, &crop));
    ferry_kernel *kernel = NULL;
    ferry_stats resident = current_stats();
    assert_ok(ferry_import(current_context(), &foreign, &kernel));
    assert_ok(ferry_launch(kernel, ARGS({"a", keep(crop)})));
    ferry_release_kernel(kernel);
    assert_int_equal(current_stats().bytes_up, resident.bytes_up);
    assert_int_equal(current_stats().bytes_down, resident.bytes_down);
    assert_ok(ferry_read(array));
    for (int i = 0; i < SIZE; i++)
        assert_int_equal(bytes[i], (uint8_t)(before[i] * (i >= first && i < end ? 3 : 1)));
}
