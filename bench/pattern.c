#include "pattern.h"

#include "base/math.h"
#include "harness.h"

#include <pthread.h>
#include <string.h>

/* The period is a prime, so that no likely stride or shift is a multiple of it. */
enum { PART_BYTES = 256 << 10, PERIOD = 65521 };

/* Two periods of each pattern, so that a whole one follows any place in the first. */
static uint8_t periods[2][2 * PERIOD];

static void make_periods(void) {
    for (uint64_t i = 0; i < sizeof *periods; i++) {
        uint64_t place = i % PERIOD;
        periods[BACKGROUND][i] = (uint8_t)(place * place * 0x9e3779b97f4a7c15 >> 56);
        periods[FOREGROUND][i] = (uint8_t)~periods[BACKGROUND][i];
    }
}

static const uint8_t *pattern_at(byte_pattern pattern, int64_t offset) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_periods);
    return periods[pattern] + offset % PERIOD;
}

static void write_run(uint8_t *bytes, int64_t offset, int64_t size, byte_pattern pattern) {
    const uint8_t *period = pattern_at(pattern, offset);
    for (int64_t done = 0; done < size; done += PERIOD)
        memcpy(bytes + done, period, (size_t)fy_min(PERIOD, size - done));
}

static bool run_is_right(const uint8_t *bytes, int64_t offset, int64_t size, byte_pattern pattern) {
    const uint8_t *period = pattern_at(pattern, offset);
    for (int64_t done = 0; done < size; done += PERIOD)
        if (memcmp(bytes + done, period, (size_t)fy_min(PERIOD, size - done)) != 0)
            return false;
    return true;
}

typedef struct block {
    uint8_t *base;
    int64_t size;
    byte_pattern pattern;
} block;

static bool fill_part(void *user, int64_t part) {
    const block *all = user;
    int64_t at = part * PART_BYTES;
    write_run(all->base + at, at, fy_min(PART_BYTES, all->size - at), all->pattern);
    return true;
}

static bool part_is_filled(void *user, int64_t part) {
    const block *all = user;
    int64_t at = part * PART_BYTES;
    return run_is_right(all->base + at, at, fy_min(PART_BYTES, all->size - at), all->pattern);
}

void fill_pattern(uint8_t *base, int64_t size, byte_pattern pattern) {
    check_parts(fill_part, &(block){base, size, pattern}, fy_ceil_div(size, PART_BYTES));
}

int64_t elements_of(const ferry_layout *layout) {
    int64_t elements = 1;
    for (int axis = 0; axis < layout->rank; axis++)
        elements *= layout->shape[axis];
    return elements;
}

/* A walk over a view in C order. With no `packed`, it checks the view itself and wipes it. */
typedef struct walking {
    patterned_view view;
    const uint8_t *packed;
    int64_t elements, part_elements;
} walking;

/* `count` elements from the one that is at `offset`, and is number `index` in C order. */
static bool row_is_right(const walking *walk, int64_t offset, int64_t index, int64_t count) {
    const ferry_layout *layout = &walk->view.layout;
    int64_t size = layout->element_size, stride = layout->strides[layout->rank - 1];
    bool wipes = !walk->packed;
    uint8_t *home = walk->view.base + offset;
    const uint8_t *found = wipes ? home : walk->packed + index * size;
    if (stride == size) {
        bool is_right = run_is_right(found, offset, count * size, FOREGROUND);
        if (wipes)
            write_run(home, offset, count * size, BACKGROUND);
        return is_right;
    }
    const uint8_t *period = pattern_at(FOREGROUND, 0);
    int64_t step = stride - fy_round_down(stride, PERIOD);
    uint8_t errors = 0;
    for (int64_t byte = 0; byte < size; byte++) {
        int64_t place = (offset + byte) % PERIOD;
        for (int64_t i = 0, at = byte; i < count; i++, at += wipes ? stride : size) {
            errors |= found[at] ^ period[place];
            if (wipes)
                home[at] = (uint8_t)~period[place];
            place += place < PERIOD - step ? step : step - PERIOD;
        }
    }
    return !errors;
}

static bool walk_part(void *user, int64_t part) {
    const walking *walk = user;
    const ferry_layout *layout = &walk->view.layout;
    int last = layout->rank - 1;
    int64_t index = part * walk->part_elements;
    int64_t end = fy_min(index + walk->part_elements, walk->elements);
    while (index < end) {
        int64_t count = fy_min(layout->shape[last] - index % layout->shape[last], end - index);
        int64_t offset = walk->view.offset;
        for (int64_t axis = last, rest = index; axis >= 0; rest /= layout->shape[axis--])
            offset += rest % layout->shape[axis] * layout->strides[axis];
        if (!row_is_right(walk, offset, index, count))
            return false;
        index += count;
    }
    return true;
}

static void check_view(const patterned_view *view, const uint8_t *packed) {
    walking walk = {*view, packed, elements_of(&view->layout),
                    fy_ceil_div(PART_BYTES, view->layout.element_size)};
    check_parts(walk_part, &walk, fy_ceil_div(walk.elements, walk.part_elements));
}

void check_packed(const patterned_view *view, const uint8_t *packed) {
    check_view(view, packed);
}

/* The same elements, in an order that the cache likes. */
static patterned_view in_memory_order(patterned_view view) {
    int64_t *shape = view.layout.shape, *strides = view.layout.strides;
    for (int axis = 0; axis < view.layout.rank; axis++) {
        int64_t extent = shape[axis], stride = fy_abs(strides[axis]);
        view.offset += fy_min(strides[axis], 0) * (extent - 1);
        int place = axis;
        for (; place > 0 && strides[place - 1] < stride; place--) {
            shape[place] = shape[place - 1];
            strides[place] = strides[place - 1];
        }
        shape[place] = extent;
        strides[place] = stride;
    }
    for (int last = view.layout.rank - 1;
         last > 0 && strides[last - 1] == shape[last] * strides[last]; last--) {
        shape[last - 1] *= shape[last];
        strides[last - 1] = strides[last];
        view.layout.rank--;
    }
    return view;
}

void check_scattered(const patterned_view *view) {
    patterned_view sorted = in_memory_order(*view);
    check_view(&sorted, NULL);
    check_parts(part_is_filled, &(block){view->base, view->base_size, BACKGROUND},
                fy_ceil_div(view->base_size, PART_BYTES));
}
