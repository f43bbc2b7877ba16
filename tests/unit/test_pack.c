/* Every instruction set that this CPU has, and plain C, against a byte-by-byte walk. Pages that
 * hold none of a region cannot be touched. tests/neon runs this again under emulation. */
#include "base/math.h"
#include "pack/pack.h"
#include "pack/routines.h"
#include "support/test.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ARENA_SIZE = 8 << 20, MOST_SETS = 4 };

/* One side's memory. `size` bytes are in use, and `is_own` marks the region's. */
typedef struct arena {
    unsigned char *bytes;
    int64_t size;
    bool is_own[ARENA_SIZE];
} arena;

static arena arenas[2];
static unsigned char noise[ARENA_SIZE + 1], expected[ARENA_SIZE];
static int64_t page;
static const fy_routines *sets[MOST_SETS];
static int set_count;
static fy_workers *workers;

/* ---- Random regions ---- */

static int64_t random_run(rng *random) {
    int64_t kind = random_between(random, 0, 19);
    return kind < 11   ? (int64_t)1 << random_between(random, 0, 3)
           : kind < 15 ? random_between(random, 1, 16)
           : kind < 17 ? random_between(random, 17, 70)
           : kind < 19 ? random_between(random, 71, 700)
                       : random_between(random, 1900, 5000);
}

static void choose_counts(rng *random, fy_region *region, int64_t most_bytes) {
    region->rank = (int)random_between(random, 2, random_chance(random, 80) ? 4 : FY_MAX_AXES);
    region->axes[0] = (fy_axis){random_run(random), {1, 1}};
    int64_t room = fy_max(most_bytes / region->axes[0].count, 1);
    int64_t longest = random_between(random, 1, region->rank - 1);
    for (int i = 1; i < region->rank; i++) {
        int64_t most = region->rank > 5 ? 3 : random_chance(random, 50) ? 5 : 150;
        region->axes[i].count = i == longest ? 1 : random_between(random, 1, fy_min(most, room));
        room /= region->axes[i].count;
    }
    region->axes[longest].count = random_between(random, fy_ceil_div(room, 4), room);
}

/* Steps, crops, flips and perhaps permutes. Some gaps hold whole pages. */
static void choose_steps(rng *random, fy_region *region, int side, bool may_repeat) {
    int order[FY_MAX_AXES] = {0};
    bool permutes = random_chance(random, 40), is_dense = random_chance(random, 35);
    for (int i = 1; i < region->rank; i++) {
        int64_t other = permutes ? random_between(random, 1, i) : i;
        order[i] = order[other];
        order[other] = i;
    }
    int64_t size = region->axes[0].count, repeats = fy_region_bytes(region) / size;
    for (int i = 1; i < region->rank; i++) {
        fy_axis *axis = &region->axes[order[i]];
        int64_t kind = is_dense ? 0 : random_between(random, 0, 9);
        int64_t step = kind < 4   ? size
                       : kind < 6 ? size * random_between(random, 2, 5)
                       : kind < 8 ? size + random_between(random, 1, 70)
                                  : fy_round_up(size, page) + page;
        step = step * repeats <=
                       fy_min(ARENA_SIZE - 4 * page, 40 * fy_region_bytes(region) + 16 * page)
                   ? step
                   : size;
        if (may_repeat && random_chance(random, 6))
            step = random_chance(random, 60) ? 0 : random_between(random, 1, size);
        axis->step[side] = random_chance(random, 20) ? -step : step;
        size = fy_max(step * axis->count, size + step * (axis->count - 1));
        repeats /= axis->count;
    }
}

/* Mostly with one end against a page that cannot be touched. */
static void place(rng *random, fy_region *region, int side, arena *memory) {
    region->start[side] = 0;
    fy_span span = fy_region_span(region, side);
    int64_t size = span.end - span.begin, kind = random_between(random, 0, 2);
    int64_t lead = kind == 0   ? 0
                   : kind == 1 ? fy_round_up(size, page) - size
                               : random_between(random, 0, page - 1);
    memory->size = fy_round_up(lead + size, page);
    require(memory->size <= ARENA_SIZE);
    region->start[side] = (intptr_t)memory->bytes + lead - span.begin;
}

static fy_region random_region(rng *random, int to, int64_t most_bytes) {
    fy_region region = {0};
    choose_counts(random, &region, most_bytes);
    for (int side = 0; side < 2; side++) {
        choose_steps(random, &region, side, side != to);
        place(random, &region, side, &arenas[side == to ? FY_TO : FY_FROM]);
    }
    return region;
}

/* ---- The reference, and the traps ---- */

/* Marks the bytes of the packing's range on both sides, and makes the copy in `expected`. */
static void walk(const fy_packing *packing) {
    const fy_region *region = packing->region;
    int sides[2] = {packing->to, !packing->to};
    int64_t indices[FY_MAX_AXES] = {0}, at[2];
    for (int i = 0; i < 2; i++) {
        at[i] = region->start[sides[i]] - (intptr_t)arenas[i].bytes;
        memset(arenas[i].is_own, 0, arenas[i].size);
    }
    memcpy(expected, noise + 1, arenas[FY_TO].size);
    for (int64_t number = 0; number < packing->end; number++) {
        if (number >= packing->begin) {
            arenas[FY_TO].is_own[at[FY_TO]] = arenas[FY_FROM].is_own[at[FY_FROM]] = true;
            expected[at[FY_TO]] = noise[at[FY_FROM]];
        }
        for (int axis = 0; axis < region->rank; axis++) {
            bool carries = ++indices[axis] == region->axes[axis].count;
            for (int i = 0; i < 2; i++)
                at[i] += (carries ? 1 - indices[axis] : 1) * region->axes[axis].step[sides[i]];
            if (!carries)
                break;
            indices[axis] = 0;
        }
    }
}

static bool holds_some(const arena *memory, int64_t page_offset) {
    return memchr(memory->is_own + page_offset, true, page) != NULL;
}

static void protect(const arena *memory, int access) {
    require(mprotect(memory->bytes, ARENA_SIZE, PROT_NONE) == 0);
    for (int64_t begin = 0, end = 0; begin < memory->size; begin = end + page) {
        for (end = begin; end < memory->size && holds_some(memory, end);)
            end += page;
        require(end == begin || mprotect(memory->bytes + begin, end - begin, access) == 0);
    }
}

/* Stands for another thread that changes the gaps at the worst moment: a page's first store has
 * been computed but not made. One that carries a gap's old value will undo the change. */
static void change_gaps(int number, siginfo_t *fault, void *context) {
    (void)context;
    arena *memory = &arenas[FY_TO];
    int64_t begin = fy_round_down((intptr_t)fault->si_addr - (intptr_t)memory->bytes, page);
    if (begin < 0 || begin >= memory->size || !holds_some(memory, begin)) {
        signal(number, SIG_DFL);
        return;
    }
    mprotect(memory->bytes + begin, page, PROT_READ | PROT_WRITE);
    for (int64_t at = begin; at < begin + page; at++) {
        memory->bytes[at] += !memory->is_own[at];
        expected[at] += !memory->is_own[at];
    }
}

typedef void copier(const fy_packing *packing);

/* Call walk() first. */
static bool copies_exactly(copier *copy, const fy_packing *packing, bool changes_gaps) {
    arena *memory = &arenas[FY_TO];
    require(mprotect(memory->bytes, memory->size, PROT_READ | PROT_WRITE) == 0);
    for (int64_t at = 0; at < memory->size; at++)
        memory->bytes[at] = expected[at] ^ memory->is_own[at];
    protect(memory, changes_gaps ? PROT_READ : PROT_READ | PROT_WRITE);
    struct sigaction trap = {.sa_sigaction = change_gaps, .sa_flags = SA_SIGINFO}, before;
    require(sigaction(SIGSEGV, changes_gaps ? &trap : NULL, &before) == 0);
    copy(packing);
    require(sigaction(SIGSEGV, &before, NULL) == 0);
    require(mprotect(memory->bytes, memory->size, PROT_READ) == 0);
    return memcmp(memory->bytes, expected, memory->size) == 0;
}

static void check_each_set(copier *copy, fy_packing packing, int round, bool changes_gaps) {
    walk(&packing);
    protect(&arenas[FY_FROM], PROT_READ);
    for (int i = 0; i < set_count; i++) {
        packing.routines = sets[i];
        if (!copies_exactly(copy, &packing, changes_gaps))
            fail_with("round %d is wrong in %s", round, sets[i]->name);
    }
}

/* ---- Tests ---- */

static void check_ranges(rng random, int rounds, int64_t most_bytes, bool changes_gaps) {
    for (int round = 0; round < rounds; round++) {
        fy_region region = random_region(&random, round % 2, most_bytes);
        int64_t bytes = fy_region_bytes(&region);
        fy_packing packing = {&region, round % 2, .end = bytes,
                              .bypasses_cache = random_chance(&random, 50)};
        if (random_chance(&random, 50)) {
            packing.begin = random_between(&random, 0, bytes / 3);
            packing.end = random_between(&random, bytes / 2, bytes);
        }
        check_each_set(fy_pack, packing, round, changes_gaps);
    }
}

TEST(a_range_is_copied_and_no_other_byte_or_page_is_touched) {
    check_ranges((rng){1}, 200, 200, false);
    check_ranges((rng){2}, 1200, 24000, false);
}

TEST(short_rows_are_read_up_to_the_very_end_of_their_pages) {
    rng random = {6};
    for (int round = 0; round < 100; round++) {
        int64_t count = random_between(&random, 6, 24), step = random_between(&random, 2, 3);
        int64_t row_count = fy_min(150, ARENA_SIZE / page / 2);
        fy_region region = {
            .rank = 3,
            {{1, {1, 1}}, {count, {1, round % 2 ? step : -step}}, {row_count, {count, 2 * page}}}};
        for (int side = 0; side < 2; side++)
            place(&random, &region, side, &arenas[side]);
        check_each_set(fy_pack, (fy_packing){&region, FY_TO, .end = count * row_count}, round,
                       false);
    }
}

TEST(no_gap_is_written_even_with_its_old_value) {
    check_ranges((rng){3}, 500, 6000, true);
}

static void blend(const fy_packing *packing) {
    volatile unsigned char *to = (unsigned char *)packing->region->start[FY_TO];
    unsigned char gap = to[1];
    fy_pack(packing);
    to[1] = gap;
}

TEST(the_trap_catches_a_gap_written_with_its_old_value) {
    fy_region region = {{(intptr_t)arenas[FY_TO].bytes, (intptr_t)arenas[FY_FROM].bytes},
                        2,
                        {{1, {1, 1}}, {100, {2, 1}}}};
    fy_packing packing = {&region, FY_TO, .end = 100};
    arenas[FY_TO].size = arenas[FY_FROM].size = page;
    check_each_set(blend, packing, 0, false);
    require(!copies_exactly(blend, &packing, true));
}

static void copy_whole(const fy_packing *packing) {
    fy_region region = *packing->region;
    fy_region_simplify(&region);
    fy_copy_region(workers, packing->routines, &region, packing->bypasses_cache);
}

TEST(threads_copy_a_whole_region_in_any_order) {
    rng random = {4};
    for (int round = 0; round < 150; round++) {
        fy_region region = random_region(&random, FY_TO, round % 5 ? 100000 : 1500000);
        fy_packing packing = {&region, FY_TO, .end = fy_region_bytes(&region),
                              .bypasses_cache = random_chance(&random, 50)};
        check_each_set(copy_whole, packing, round, false);
    }
}

static void transpose_matrix(const fy_packing *packing) {
    const fy_region *region = packing->region;
    fy_matrix matrix = {region->axes[0].count, region->axes[1].count, region->axes[2].count};
    if (packing->routines->transpose)
        packing->routines->transpose((char *)region->start[FY_TO],
                                     (const char *)region->start[FY_FROM], matrix);
    else
        fy_pack(packing);
}

TEST(matrices_with_ragged_edges_are_transposed) {
    rng random = {5};
    for (int round = 0; round < 600; round++) {
        int64_t size = (int64_t)1 << round % 4, least = FY_LANE / size;
        int64_t height = random_between(&random, least, 9 * least);
        int64_t width = random_between(&random, least, 3 * least);
        fy_region region = {
            .rank = 3,
            {{size, {1, 1}}, {height, {size, width * size}}, {width, {height * size, size}}}};
        for (int side = 0; side < 2; side++)
            place(&random, &region, side, &arenas[side]);
        check_each_set(transpose_matrix,
                       (fy_packing){&region, FY_TO, .end = fy_region_bytes(&region)}, round, false);
    }
}

TEST(the_widest_set_is_the_default) {
    require(fy_best_routines() == sets[0]);
#if defined(__aarch64__)
    require(strcmp(sets[0]->name, "neon") == 0);
#endif
}

int main(void) {
    const fy_routines *all[MOST_SETS] = {fy_avx512_routines(), fy_avx2_routines(),
                                         fy_neon_routines(), fy_plain_routines()};
    for (int i = 0; i < MOST_SETS; i++)
        if (all[i])
            print_message("checking %s\n", (sets[set_count++] = all[i])->name);
    page = sysconf(_SC_PAGESIZE);
    for (int side = 0; side < 2; side++) {
        unsigned char *mapped =
            mmap(NULL, ARENA_SIZE + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapped == MAP_FAILED || mprotect(mapped + page, ARENA_SIZE, PROT_READ | PROT_WRITE))
            return EXIT_FAILURE;
        arenas[side].bytes = mapped + page;
    }
    random_bytes(&(rng){0}, noise, sizeof noise);
    memcpy(arenas[FY_FROM].bytes, noise, ARENA_SIZE);
    if (fy_workers_create(3, &workers) != FERRY_OK)
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_is_copied_and_no_other_byte_or_page_is_touched),
        cmocka_unit_test(short_rows_are_read_up_to_the_very_end_of_their_pages),
        cmocka_unit_test(no_gap_is_written_even_with_its_old_value),
        cmocka_unit_test(the_trap_catches_a_gap_written_with_its_old_value),
        cmocka_unit_test(threads_copy_a_whole_region_in_any_order),
        cmocka_unit_test(matrices_with_ragged_edges_are_transposed),
        cmocka_unit_test(the_widest_set_is_the_default),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    fy_workers_destroy(workers);
    return failures;
}
