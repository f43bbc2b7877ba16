#include "lang/schedule/packs.h"

#include "lang/schedule/addresses.h"
#include "lang/schedule/sums/indices.h"

enum { WORD = 4 };

/* A run as it is built. Each early load and late store has a private array. */
typedef struct unroller {
    fy_scheduler *s;
    const fy_item_run *run;
    fy_expr *item;
    int early[FY_MAX_EARLY], late[FY_MAX_EARLY];
} unroller;

fy_expr *fy_packs_are_wide(fy_scheduler *s) {
    fy_expr *is_wide = NE(PARAMETER("dense"), 0);
    for (int array = 0; array < s->ir.array_count; array++) {
        fy_expr *address = fy_make_leaf(&s->build, FY_ADDRESS, FERRY_U32, array);
        int alignment = fy_pack_alignment(s->schedule, array);
        if (alignment > 1)
            is_wide = AND(is_wide, EQ(BIT_AND(address, alignment - 1), 0));
    }
    return is_wide;
}

fy_expr *fy_item_distance(const fy_item_run *run, fy_expr *item, bool is_dense) {
    fy_scheduler *s = run->nest->s;
    int pack = s->schedule->pack;
    fy_expr *step = PARAMETER("item_step");
    if (pack > 1 && !fy_is_constant_within(run->is_wide, 0, 0))
        return ADD(MUL(BIT_AND(item, -pack), step),
                   MUL(BIT_AND(item, pack - 1), SELECT(run->is_wide, 1, step)));
    return pack == 0 && is_dense ? MUL(item, fy_dense_item_step(s->schedule)) : MUL(item, step);
}

/* Gives the innermost variable the value that is `distance` into the run. */
static void go_to(const unroller *u, fy_expr *distance) {
    fy_scheduler *s = u->s;
    DECLARE(s->indices[fy_innermost_loop(s->schedule)], ADD(u->run->from, distance));
}

/* A short run loads its last `width` items again in place of those that it lacks. That is cheaper
 * than a branch, across which a compiler would share no part of an address. */
static fy_expr *present_item(const unroller *u, fy_expr *item, int width) {
    fy_scheduler *s = u->s;
    return u->run->count ? LEAST(item, SUB(u->run->count, width)) : item;
}

static bool is_always_wide(const fy_item_run *run) {
    return run->is_wide && fy_is_constant_within(run->is_wide, 1, 1);
}

/* How far into the run the item is that is loaded for this one. */
static fy_expr *present_distance(const unroller *u, fy_expr *item) {
    fy_scheduler *s = u->s;
    int pack = s->schedule->pack;
    if (!u->run->count || !is_always_wide(u->run))
        return fy_item_distance(u->run, present_item(u, item, 1), true);
    fy_expr *first = present_item(u, BIT_AND(item, -pack), pack);
    return ADD(MUL(first, PARAMETER("item_step")), BIT_AND(item, pack - 1));
}

static fy_stmt *open_items(const unroller *u) {
    fy_scheduler *s = u->s;
    return fy_open_for(s, u->item, EXPR(0), EXPR(s->schedule->items), EXPR(1), FY_UNROLL);
}

/* ---- The words of a run ---- */

static bool is_packed(const fy_scheduler *s, const fy_access *access) {
    return s->schedule->pack > 0 && fy_dense_axis(s->schedule, access) >= 0;
}

static int size_of(const fy_scheduler *s, const fy_access *access) {
    return (int)ferry_type_size(s->ir.arrays[access->array].type);
}

static int add_words(fy_scheduler *s, const fy_access *access, int items) {
    int count = (items * size_of(s, access) + WORD - 1) / WORD;
    return fy_add_array(s, "run", FERRY_U32, count, FY_PRIVATE_SPACE);
}

static fy_expr *get_item(const unroller *u, const fy_access *access, int words) {
    fy_scheduler *s = u->s;
    fy_expr *byte = MUL(u->item, size_of(s, access)), *index = SHR(byte, 2);
    fy_expr *bits = fy_load(s, fy_element(words, index));
    if (size_of(s, access) > WORD)
        bits = fy_join_words(s, bits, fy_load(s, fy_element(words, ADD(index, 1))));
    if (size_of(s, access) < WORD)
        bits = SHR(bits, MUL(BIT_AND(byte, 3), 8));
    return fy_from_bits(s, bits, s->ir.arrays[access->array].type);
}

static void set_item(const unroller *u, const fy_access *access, int words, fy_expr *value) {
    fy_scheduler *s = u->s;
    fy_expr *byte = MUL(u->item, size_of(s, access)), *bits = LET("bits", fy_to_bits(s, value));
    fy_access word = fy_element(words, SHR(byte, 2));
    if (size_of(s, access) < WORD) {
        IF (EQ(BIT_AND(byte, 3), 0))
            fy_store(s, word, EXPR(0));
        fy_expr *others = fy_load(s, word);
        bits = BIT_OR(others, SHL(AS(FERRY_U32, bits), MUL(BIT_AND(byte, 3), 8)));
    }
    fy_store(s, word, bits);
    if (size_of(s, access) > WORD)
        fy_store(s, fy_element(words, ADD(word.indices[0], 1)), SHR(bits, 32));
}

/* ---- To and from memory ---- */

/* One access, of `count` words from number `first` of the run. */
static void move_words(fy_scheduler *s, fy_access memory, bool stores, int words, int first,
                       int count) {
    fy_expr *values[4];
    memory.type = FERRY_U32;
    memory.width = count > 1 ? count : 0;
    for (int k = 0; k == 0 || k < count; k++)
        values[k] = stores ? fy_load(s, fy_element(words, EXPR(first + k)))
                           : fy_add_declaration(s, VARIABLE("word", FERRY_U32), NULL);
    if (stores) {
        fy_stmt *store = fy_add_at(s, FY_STORE, memory, count > 1 ? NULL : values[0]);
        fy_set_operands(s, store, values, memory.width);
        return;
    }
    fy_add_at(s, FY_LOAD, memory, NULL)->target = values[0]->id;
    for (int k = 0; k < count; k++)
        fy_store(s, fy_element(words, EXPR(first + k)), values[k]);
}

void fy_move_pack(fy_scheduler *s, fy_access first, bool stores, int count, fy_expr **values) {
    int words = add_words(s, &first, count), width = count * size_of(s, &first) / WORD;
    if (!stores)
        move_words(s, first, false, words, 0, width);
    for (int k = 0; k < count; k++) {
        unroller u = {s, .item = EXPR(k)};
        if (stores)
            set_item(&u, &first, words, values[k]);
        else
            values[k] = LET(NULL, get_item(&u, &first, words));
    }
    if (stores)
        move_words(s, first, true, words, 0, width);
}

static void move_packs(const unroller *u, const fy_access *access, int words, bool stores) {
    fy_scheduler *s = u->s;
    const fy_schedule *schedule = s->schedule;
    int size = size_of(s, access), width = fy_pack_alignment(schedule, access->array);
    fy_access memory = fy_interior_access(u->run->nest, access, true);
    for (int item = 0; item < schedule->items; item += schedule->pack) {
        BLOCK () {
            go_to(u, MUL(present_item(u, EXPR(item), schedule->pack), PARAMETER("item_step")));
            for (int byte = 0; byte < schedule->pack * size; byte += width) {
                memory.offset = EXPR(byte);
                move_words(s, memory, stores, words, (item * size + byte) / WORD, width / WORD);
            }
        }
    }
}

/* Moves an access on from a run's first item to the one in hand, by steps of `distance` along an
 * axis. A short run's offset is found in the indices' width, since compilers rearrange a wider sum
 * badly. Its step may wrap if it has one item. */
static fy_access at_item(const unroller *u, fy_access first, int axis, fy_expr *distance) {
    fy_scheduler *s = u->s;
    ferry_type type = s->schedule->offset_type;
    fy_expr *stride = fy_of_array(s, first.array, "stride", axis);
    if (!u->run->count) {
        first.offset = MUL(u->item, MUL(AS(type, distance), AS(type, stride)));
        return first;
    }
    fy_expr *start = LET("start", AS(stride->type, fy_offset_of(s, &first)));
    fy_expr *step =
        LET("step", fy_make_binary(&s->build, FY_MULTIPLY, AS(stride->type, distance), stride));
    return fy_bytes_at(first.array, AS(type, ADD(start, MUL(present_item(u, u->item, 1), step))),
                       fy_stored_type(s->ir.arrays[first.array].type));
}

static void move_items(const unroller *u, const fy_access *access, int words, bool stores) {
    fy_scheduler *s = u->s;
    fy_access memory = fy_interior_access(u->run->nest, access, false);
    BLOCK () {
        go_to(u, EXPR(0));
        memory = at_item(u, memory, fy_dense_axis(s->schedule, access), PARAMETER("item_step"));
        WITHIN (open_items(u)) {
            if (stores)
                fy_store(s, memory, get_item(u, access, words));
            else
                set_item(u, access, words, fy_load(s, memory));
        }
    }
}

typedef void mover(const unroller *u, const fy_access *access, int words, bool stores);

static void move_each(const unroller *u, mover *move, bool stores) {
    const fy_schedule *schedule = u->s->schedule;
    for (int i = 0; i < (stores ? schedule->late_count : schedule->early_count); i++) {
        const fy_access *access = (stores ? schedule->late : schedule->early)[i];
        if (is_packed(u->s, access))
            move(u, access, (stores ? u->late : u->early)[i], stores);
    }
}

static void move_all(const unroller *u, bool stores) {
    fy_scheduler *s = u->s;
    if (!u->run->is_wide || fy_is_constant(u->run->is_wide)) {
        move_each(u, is_always_wide(u->run) ? move_packs : move_items, stores);
        return;
    }
    IF (u->run->is_wide)
        move_each(u, move_packs, stores);
    ELSE ()
        move_each(u, move_items, stores);
}

/* ---- The whole run ---- */

/* The one axis along which an access moves with the items, if it does so plainly; else -1. */
static int find_plain_axis(const fy_schedule *schedule, const fy_access *access) {
    int found = -1;
    for (int axis = 0; axis < schedule->ir->arrays[access->array].rank; axis++) {
        if (!fy_has_bit(fy_reads_of(access->indices[axis], -1), fy_innermost_loop(schedule)))
            continue;
        if (found >= 0 || access->indices[axis]->op != FY_INDEX ||
            schedule->variant->gaps[access->array][axis] > 0)
            return -1;
        found = axis;
    }
    return found;
}

/* Returns the array of the items. */
static int load_early(const unroller *u, const fy_access *access) {
    fy_scheduler *s = u->s;
    int items = fy_add_array(s, "early", s->ir.arrays[access->array].type, s->schedule->items,
                             FY_PRIVATE_SPACE);
    int axis = u->run->count ? find_plain_axis(s->schedule, access) : -1;
    fy_access memory = fy_interior_access(u->run->nest, access, true);
    BLOCK () {
        if (axis >= 0) {
            go_to(u, EXPR(0));
            memory = at_item(u, memory, axis, fy_item_distance(u->run, EXPR(1), true));
        }
        WITHIN (open_items(u)) {
            if (axis < 0)
                go_to(u, present_distance(u, u->item));
            fy_store(s, fy_element(items, u->item), fy_load(s, memory));
        }
    }
    return items;
}

static bool use_private_copy(const void *user, const fy_stmt *stmt, fy_expr *value) {
    const unroller *u = user;
    fy_scheduler *s = u->s;
    const fy_access *access = stmt->access;
    int early = fy_place_among(s->schedule->early, s->schedule->early_count, access);
    int late = fy_place_among(s->schedule->late, s->schedule->late_count, access);
    if (late >= 0)
        set_item(u, access, u->late[late], value);
    else if (early >= 0 && is_packed(s, access))
        fy_add_stmt(&s->build, FY_ASSIGN, get_item(u, access, u->early[early]))->target =
            stmt->target;
    else if (early >= 0)
        fy_add_at(s, FY_LOAD, fy_element(u->early[early], u->item), NULL)->target = stmt->target;
    return early >= 0 || late >= 0;
}

/* Whether a short run may take again the items that it loaded again. That saves the branches, into
 * which a compiler would sink the loads. */
static bool may_repeat_items(const fy_item_run *run) {
    return (!run->is_wide || fy_is_constant(run->is_wide)) &&
           fy_keeps_extremes(run->nest->s->schedule);
}

static void add_items(const unroller *u) {
    fy_scheduler *s = u->s;
    const fy_item_run *run = u->run;
    int width = run->count && is_always_wide(run) ? s->schedule->pack : 1;
    fy_hint hint = s->schedule->weight > FY_HEAVY_KERNEL ? FY_KEEP_ROLLED : FY_UNROLL;
    fy_expr *first = width > 1 ? VARIABLE("first", FERRY_I32) : u->item;
    bool skips = run->count && !may_repeat_items(run);
    FOR (first, 0, s->schedule->items, width, hint) {
        WITHIN (fy_open_if(s, skips ? OR(EQ(first, 0), LT(first, run->count)) : NULL)) {
            for (int k = 0; k < width; k++) {
                BLOCK () {
                    if (width > 1)
                        DECLARE(u->item, ADD(first, k));
                    go_to(u, skips ? fy_item_distance(run, u->item, true)
                                   : present_distance(u, u->item));
                    fy_add_invocation(s, run->nest->interior,
                                      (fy_invocation_form){true, run->held, use_private_copy, u});
                }
            }
        }
    }
}

static void add_run(const fy_item_run *run) {
    fy_scheduler *s = run->nest->s;
    const fy_schedule *schedule = s->schedule;
    unroller u = {s, run, VARIABLE("item", FERRY_I32)};
    for (int i = 0; i < schedule->early_count; i++)
        u.early[i] = is_packed(s, schedule->early[i])
                         ? add_words(s, schedule->early[i], schedule->items)
                         : load_early(&u, schedule->early[i]);
    for (int i = 0; i < schedule->late_count; i++)
        u.late[i] = add_words(s, schedule->late[i], schedule->items);
    move_all(&u, false);
    add_items(&u);
    move_all(&u, true);
}

/* A light kernel's wide packs get code of their own, which asks once whether each is there. */
void fy_add_dense_run(const fy_item_run *run) {
    fy_scheduler *s = run->nest->s;
    if (!run->count || !run->is_wide || s->schedule->weight > FY_LIGHT_REDUCTION) {
        add_run(run);
        return;
    }
    fy_item_run wide = *run, narrow = *run;
    wide.is_wide = TRUTH(true);
    narrow.is_wide = TRUTH(false);
    IF (run->is_wide)
        add_run(&wide);
    ELSE ()
        add_run(&narrow);
}
