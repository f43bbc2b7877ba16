/* Random host and device reads and writes through overlapping views and separate wraps of one block
 * of memory, against a model that is simply a second block. */
#include "base/math.h"
#include "support/random_context.h"

#include <string.h>

enum { WORDS = 3000, VIEWS = 8, STEPS = 60 };

typedef struct world {
    rng random;
    uint16_t *memory, model[WORDS];
    uint16_t counter;
    fy_view parent, views[VIEWS];
    ferry_array *arrays[VIEWS];
    ferry_kernel *fill, *bump, *shift;
    int round, step;
} world;

static uint16_t *modelled(world *of, const fy_view *view, int64_t number) {
    return of->model + ((uint16_t *)element_address(view, number) - of->memory);
}

/* Most are cut from one image. The rest see the memory as another shape. */
static void replace_view(world *of, int index) {
    assert_ok(ferry_release(of->arrays[index]));
    fy_view parent = of->parent;
    if (random_chance(&of->random, 15)) {
        parent.strides[0] = 2 * (parent.shape[1] = random_between(&of->random, 1, 70));
        parent.shape[0] = WORDS / parent.shape[1];
    }
    of->views[index] =
        random_chance(&of->random, 20) ? parent : random_subview(&of->random, parent);
    of->arrays[index] = wrap_view(&of->views[index], FERRY_U16);
}

static void compare(world *of, const fy_view *view) {
    for (int64_t i = 0; i < fy_view_elements(view); i++)
        if (*(uint16_t *)element_address(view, i) != *modelled(of, view, i))
            fail_with("round %d, step %d: element %d is wrong", of->round, of->step, (int)i);
}

static void write_on_host(world *of, int index, bool overwrites) {
    const fy_view *view = &of->views[index];
    assert_ok((overwrites ? ferry_overwrite : ferry_write)(of->arrays[index]));
    if (!overwrites)
        compare(of, view);
    for (int64_t i = 0; i < fy_view_elements(view); i += overwrites ? 1 : 3)
        *(uint16_t *)element_address(view, i) = *modelled(of, view, i) = of->counter++;
}

static void write_on_device(world *of, int index, bool overwrites) {
    const fy_view *view = &of->views[index];
    ferry_arg array = {"a", of->arrays[index], .fetch = random_chance(&of->random, 20)};
    assert_ok(ferry_launch(overwrites ? of->fill : of->bump,
                           ARGS(array, {"first", .scalar = ferry_int(of->counter)})));
    for (int64_t i = 0; i < fy_view_elements(view); i++) {
        uint16_t *element = modelled(of, view, i);
        *element = (uint16_t)((overwrites ? 0 : *element * 3) + of->counter++);
    }
}

/* The common corner of two views, which may overlap, by a copy or by a stencil. */
static void move_between(world *of, int to, int from, bool by_kernel) {
    int64_t shape[2], origin[2] = {0, 0};
    for (int axis = 0; axis < 2; axis++)
        shape[axis] = fy_min(of->views[to].shape[axis], of->views[from].shape[axis]);
    fy_view dst = fy_view_box(&of->views[to], origin, shape),
            src = fy_view_box(&of->views[from], origin, shape);
    ferry_array *corners[2] = {NULL};
    for (int i = 0; i < 2; i++)
        assert_ok(ferry_crop(of->arrays[i ? from : to],
                             (ferry_range[]){{0, shape[0]}, {0, shape[1]}}, &corners[i]));
    ferry_job_options how = {.through_device = random_chance(&of->random, 30)};
    assert_ok(by_kernel ? ferry_launch(of->shift, ARGS({"b", corners[0]}, {"a", corners[1]}))
                        : ferry_copy_with(corners[0], corners[1], &how));
    for (int i = 0; i < 2; i++)
        assert_ok(ferry_release(corners[i]));
    uint16_t before[WORDS];
    int64_t count = shape[0] * shape[1];
    for (int64_t i = 0; i < count; i++)
        before[i] =
            (uint16_t)(*modelled(of, &src, i) +
                       (by_kernel && i >= shape[1] ? *modelled(of, &src, i - shape[1]) : 0));
    for (int64_t i = 0; i < count; i++)
        *modelled(of, &dst, i) = before[i];
}

static void take_step(world *of) {
    int index = (int)random_between(&of->random, 0, VIEWS - 1),
        other = (int)random_between(&of->random, 0, VIEWS - 1);
    int64_t action = random_between(&of->random, 0, 11);
    if (action < 2) {
        assert_ok(ferry_read(of->arrays[index]));
        compare(of, &of->views[index]);
    } else if (action < 4) {
        write_on_host(of, index, action == 2);
    } else if (action < 8) {
        write_on_device(of, index, action < 6);
    } else if (action < 10) {
        move_between(of, index, other, action == 8);
    } else if (action == 10) {
        replace_view(of, index);
    } else if (ferry_upload(of->arrays[index]) != FERRY_OK) {
        require(strstr(ferry_message(), "cannot be resident"));
    }
}

TEST(every_view_sees_the_latest_write) {
    for (int round = 0, rounds = affordable(150); round < rounds; round++) {
        world of = {.random = {(uint64_t)round}, .round = round};
        ferry_options options = begin_random_context(&of.random);
        of.memory = host_memory(sizeof of.model);
        for (int i = 0; i < WORDS; i++)
            of.memory[i] = of.model[i] = of.counter++;
        int64_t width = random_between(&of.random, 2, 200);
        of.parent = (fy_view){(intptr_t)of.memory, 2, 2, {WORDS / width, width}, {2 * width, 2}};
        of.fill = compile(
            "kernel k(out u16 a[h][w], i32 first) for (y < h, x < w) { a[y][x] = first + y * w + x; }");
        of.bump = compile(
            "kernel k(inout u16 a[h][w], i32 first) for (y < h, x < w) { a[y][x] = 3 * a[y][x] + first + y * w + x; }");
        of.shift = compile(
            "kernel k(in u16 a[h][w] zero, out u16 b[h][w]) for (y < h, x < w) { b[y][x] = a[y][x] + a[y - 1][x]; }");
        for (int i = 0; i < VIEWS; i++)
            replace_view(&of, i);
        for (; of.step < STEPS; of.step++)
            take_step(&of);
        for (int i = 0; i < VIEWS; i++)
            assert_ok(ferry_release(of.arrays[i]));
        assert_memory_equal(of.memory, of.model, sizeof of.model);
        assert_ok(ferry_finish(current_context()));
        assert_int_equal(current_stats().live_device_bytes, 0);
        require(options.memory == 0 || current_stats().peak_device_bytes <= options.memory);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_view_sees_the_latest_write),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
