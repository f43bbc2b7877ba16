/* An output is stored or updated section by section, from a slice that computes just that. An input
 * is gathered: a slice that computes just its indices loads it section by section into a temporary,
 * which the rest of the kernel then loads instead. */
#include "base/math.h"
#include "lang/compile.h"
#include "lang/footprint.h"
#include "lang/indirect/keys.h"
#include "lang/indirect/part.h"
#include "lang/ir/rewriter.h"

#include <math.h>
#include <string.h>

enum { MOST_GATHERED_LOADS = 4096 }; /* of one invocation; docs/limits.md has this */

typedef struct splitter {
    fy_part_maker maker;
    fy_arena arena;
    jmp_buf exit;
    fy_listing listing;
    const fy_box *box;
    const fy_sections *sections;
    bool gathers;

    /* A unit is an access to the array, or a whole update of it. It runs in one section alone. */
    int *units;          /* by statement: the number of its unit's, or -1 */
    int *variable_units; /* by variable: the same, for a unit that sets it */
    bool *slices[FY_SPLIT_PARTS];

    /* The temporary has an element for each load of each invocation, or else for each static load
     * and each element of the key. */
    bool is_keyed;
    fy_key key;
    int gathered_rank;
    int64_t gathered_shape[FERRY_MAX_RANK];

    /* Of the part in hand. */
    bool is_by_sections;
    int gathered, load_count;
    fy_expr *slot, *widths[FERRY_MAX_RANK];
    fy_expr *(*key_indices)[FERRY_MAX_RANK]; /* by statement, for the sources of the key */
} splitter;

static const fy_ir_array *own_array(const splitter *s) {
    return &s->listing.ir->arrays[s->sections->array];
}

/* ---- Slices ---- */

static void find_units(splitter *s) {
    const fy_listed *items = s->listing.items;
    s->units = FY_BUILD(&s->maker.build, int, s->listing.count + 1);
    s->variable_units = FY_BUILD(&s->maker.build, int, s->listing.ir->variable_count + 1);
    memset(s->units, -1, (size_t)s->listing.count * sizeof *s->units);
    memset(s->variable_units, -1, (size_t)s->listing.ir->variable_count * sizeof *s->units);
    for (int number = 0; number < s->listing.count; number++) {
        if (!fy_touches(items[number].stmt, s->sections->array) || s->units[number] >= 0)
            continue;
        int unit = number;
        for (int outer = number; outer >= 0; outer = items[outer].parent)
            unit = items[outer].stmt->kind == FY_UPDATE ? outer : unit;
        if (!s->gathers && items[unit].stmt->kind == FY_LOAD)
            fy_meet_obstacle(&s->maker,
                             "the kernel both loads and stores it, other than by updates");
        for (int within = unit; within < items[unit].end; within++) {
            s->units[within] = unit;
            if (items[within].stmt->access && !fy_touches(items[within].stmt, s->sections->array))
                fy_meet_obstacle(&s->maker, "the kernel touches other arrays within its updates");
            if (fy_variable_set_by(items[within].stmt) >= 0)
                s->variable_units[items[within].stmt->target] = unit;
        }
    }
}

typedef struct reader {
    splitter *s;
    int unit;
} reader;

static void check_read(void *user, int variable) {
    const reader *own = user;
    int unit = own->s->variable_units[variable];
    if (unit >= 0 && unit != own->unit)
        fy_meet_obstacle(&own->s->maker,
                         own->s->gathers ? "its own values decide which of its elements are loaded"
                                         : "the kernel uses the values that its updates give");
}

/* Returns a bit for each array that the slice touches. */
static uint32_t check_slice(splitter *s, int part) {
    const fy_ir *ir = s->listing.ir;
    uint32_t touched = 0;
    for (int number = 0; number < s->listing.count; number++) {
        const fy_stmt *stmt = s->listing.items[number].stmt;
        if (!s->slices[part][number])
            continue;
        if (part == FY_BY_SECTIONS || !s->gathers)
            fy_visit_reads(stmt, check_read, &(reader){s, s->units[number]});
        int id = stmt->access && !stmt->access->is_local ? stmt->access->array : -1;
        if (id < 0 || id == s->sections->array)
            continue;
        touched |= 1U << id;
        if (part == FY_BY_SECTIONS && (stmt->kind != FY_LOAD || ir->arrays[id].is_shared ||
                                       ir->facts->arrays[id].loaded_after >> id & 1))
            fy_meet_obstacle(&s->maker, "its accesses depend on what the kernel itself stores");
    }
    return touched;
}

static uint32_t other_outputs(const splitter *s) {
    uint32_t outputs = 0;
    for (int id = 0; id < s->listing.ir->array_count; id++)
        outputs |= (uint32_t)(s->listing.ir->arrays[id].role != FERRY_IN) << id;
    return outputs & ~(1U << s->sections->array);
}

/* Any access may fault, so each is in some slice, even if its value is not used. */
static void find_slice(splitter *s, int which) {
    bool *kept = FY_BUILD(&s->maker.build, bool, s->listing.count + 1);
    bool is_rest = which == FY_THE_REST, is_last = is_rest || !other_outputs(s);
    for (int number = 0; number < s->listing.count; number++)
        kept[number] = s->units[number] >= 0 ? !is_rest || s->gathers
                                             : is_last && s->listing.items[number].stmt->access &&
                                                   !(is_rest && s->slices[FY_BY_SECTIONS][number]);
    bool needs_no_indices = is_rest && s->gathers && !s->is_keyed;
    fy_complete_slice(&s->maker.build, &s->listing, needs_no_indices ? s->sections->array : -1,
                      kept);
    s->slices[which] = kept;
}

/* ---- Sections ---- */

static fy_expr *place_of(splitter *s, const fy_access *access, int axis) {
    fy_part_maker *m = &s->maker;
    fy_expr *index = fy_copy_part_expr(m, access->indices[axis]);
    fy_border border = fy_border_along(own_array(s)->borders, axis);
    if (border != FY_BORDER_WRAP && border != FY_BORDER_MIRROR && border != FY_BORDER_REFLECT)
        return fy_make_held(&m->build, index);
    fy_expr extent = {FY_EXTENT, FERRY_I64, m->arrays[access->array], axis};
    m->part->ir->has_inner_borders = true;
    return fy_make_held(
        &m->build,
        fy_make(&m->build, (fy_expr){FY_BORDER, FERRY_I64, (int)border, .operand_count = 2,
                                     .operands = {index, fy_make(&m->build, extent)}}));
}

/* Whether a place is on the section's side of its start, or of its end. The first and the last
 * section take the indices beyond them, which then fault or meet a border. */
static fy_expr *is_within(splitter *s, int cut, bool of_end, fy_expr *place) {
    fy_part_maker *m = &s->maker;
    fy_builder *b = &m->build;
    fy_expr *numbers[2];
    for (int i = 0; i < 2; i++)
        numbers[i] = fy_make_binary(b, FY_ADD, fy_make_leaf(b, FY_INDEX, FERRY_I64, cut),
                                    fy_make_integer(b, FERRY_I64, of_end));
    fy_expr *bound = fy_make_binary(b, FY_MULTIPLY, numbers[0], fy_clone_expr(b, s->widths[cut]));
    fy_expr *outermost = of_end ? fy_clone_expr(b, m->part->ir->indices[cut].bound)
                                : fy_make_integer(b, FERRY_I64, 0);
    return fy_make_binary(b, FY_OR, fy_make_binary(b, FY_EQUAL, numbers[1], outermost),
                          of_end
                              ? fy_make_binary(b, FY_LESS, fy_clone_expr(b, place), bound)
                              : fy_make_binary(b, FY_LESS_EQUAL, bound, fy_clone_expr(b, place)));
}

typedef struct placing {
    splitter *s;
    fy_expr *places[FERRY_MAX_RANK]; /* by cut */
} placing;

/* The analysis narrows an index only if it is the very value that was tested. */
static bool use_places(void *user, const fy_stmt *stmt) {
    const placing *p = user;
    const fy_sections *sections = p->s->sections;
    for (int cut = 0; cut < sections->count; cut++)
        if (fy_touches(stmt, p->s->maker.arrays[sections->array]))
            stmt->access->indices[sections->cuts[cut].axis] =
                fy_clone_expr(&p->s->maker.build, p->places[cut]);
    return false;
}

/* Leaves the branch open. */
static fy_stmt *add_in_section(splitter *s, int unit) {
    fy_part_maker *m = &s->maker;
    const fy_listed *item = &s->listing.items[unit];
    while (!fy_touches(item->stmt, s->sections->array))
        item++;
    placing p = {s};
    int count = s->sections->count;
    for (int cut = 0; cut < count; cut++) {
        p.places[cut] = place_of(s, item->stmt->access, s->sections->cuts[cut].axis);
        m->build.variables[p.places[cut]->id].is_opaque = true;
    }
    fy_stmt *outermost = NULL;
    for (int cut = 0; cut < count; cut++) {
        fy_stmt *branch = fy_enter(&m->build, FY_IF, is_within(s, cut, false, p.places[cut]));
        fy_enter(&m->build, FY_IF, is_within(s, cut, true, p.places[cut]));
        outermost = outermost ? outermost : branch;
    }
    fy_search(fy_copy_part_stmt(m, unit), use_places, &p);
    return outermost;
}

/* ---- The temporary ---- */

static bool is_source_of_key(const splitter *s, int number) {
    for (int i = 0; s->is_keyed && i < s->key.count; i++)
        if (s->key.sources[i] == number)
            return true;
    return false;
}

static void hold_key(splitter *s, int source) {
    const fy_access *access = s->listing.items[source].stmt->access;
    for (int axis = 0; axis < fy_access_rank(s->listing.ir, access); axis++)
        s->key_indices[source][axis] =
            fy_make_held(&s->maker.build, fy_copy_part_expr(&s->maker, access->indices[axis]));
    fy_copy_part_stmt(&s->maker, source);
}

static fy_access *gathered_element(splitter *s, const fy_access *load) {
    fy_part_maker *m = &s->maker;
    fy_access *element = FY_BUILD(&m->build, fy_access, 1);
    *element = (fy_access){.array = s->gathered, .position = load->position};
    fy_expr **index = element->indices;
    if (!s->is_keyed) {
        *index++ = fy_clone_expr(&m->build, s->slot);
        for (int v = m->added_variables; v < m->part->ir->rank; v++)
            *index++ = fy_make_leaf(&m->build, FY_INDEX, FERRY_I64, v);
        return element;
    }
    *index++ = fy_make_integer(&m->build, FERRY_I64, s->load_count);
    for (int axis = 0; axis < s->listing.ir->arrays[s->key.array].rank; axis++)
        *index++ = fy_clone_expr(&m->build, s->key_indices[s->key.sources[s->load_count]][axis]);
    for (int axis = 0; axis < own_array(s)->rank; axis++)
        if (s->key.free_axes >> axis & 1)
            *index++ = fy_copy_part_expr(m, load->indices[axis]);
    return element;
}

static void replace_load(splitter *s, int number) {
    fy_builder *b = &s->maker.build;
    const fy_stmt *load = s->listing.items[number].stmt;
    if (s->is_by_sections) {
        fy_stmt *branch = add_in_section(s, number);
        fy_expr *value = fy_make_leaf(b, FY_VARIABLE, own_array(s)->type, load->target);
        fy_add_stmt(b, FY_STORE, value)->access = gathered_element(s, load->access);
        fy_leave(b, branch);
    } else {
        fy_stmt *made = fy_add_stmt(b, FY_LOAD, NULL);
        made->target = load->target;
        made->access = gathered_element(s, load->access);
    }
    s->load_count++;
    if (!s->is_keyed)
        fy_add_assignment(
            b, s->slot,
            fy_make_binary(b, FY_ADD, fy_clone_expr(b, s->slot), fy_make_integer(b, FERRY_I64, 1)));
}

static bool replace(fy_part_maker *m, int number) {
    splitter *s = (splitter *)m;
    m->build.position = s->listing.items[number].stmt->position;
    if (is_source_of_key(s, number))
        hold_key(s, number);
    else if (s->units[number] != number)
        return false;
    else if (s->gathers)
        replace_load(s, number);
    else
        fy_leave(&m->build, add_in_section(s, number));
    return true;
}

/* ---- Parts ---- */

static void make_part(splitter *s, int which, fy_split_part *part) {
    fy_part_maker *m = &s->maker;
    int array = s->sections->array;
    uint32_t touched = check_slice(s, which);
    s->is_by_sections = which == FY_BY_SECTIONS;
    s->load_count = 0;
    m->part = part;
    m->kept = s->slices[which];
    fy_begin_part(m, s->box, s->is_by_sections ? 1U << array : touched | other_outputs(s),
                  s->is_by_sections ? touched : 0);
    part->ir->has_wide_keys &= !s->is_by_sections;
    for (int cut = 0; s->is_by_sections && cut < s->sections->count; cut++) {
        struct fy_section_cut own = s->sections->cuts[cut];
        fy_add_part_variable(m, fy_ceil_div(m->values->shapes[array][own.axis], own.width));
        s->widths[cut] = fy_add_part_scalar(m, own.width);
    }
    fy_stmt *body = NULL;
    fy_divert(&m->build, &body);
    if (s->gathers) {
        s->gathered = fy_add_gathered(m, array, s->is_by_sections ? FERRY_OUT : FERRY_IN,
                                      s->gathered_rank, s->gathered_shape);
        /* Where a key is out of range, it is the kernel's own access that is to be reported. */
        if (s->is_keyed && s->is_by_sections)
            part->ir->arrays[s->gathered].borders = fy_on_all_axes(FY_BORDER_ZERO);
        s->slot = fy_make_held(&m->build, fy_make_integer(&m->build, FERRY_I64, 0));
    }
    fy_finish_part(m, &body);
}

static void add_gathered_axes(splitter *s, int rank, const int64_t *extents, unsigned axes) {
    for (int axis = 0; axis < rank; axis++)
        if (axes >> axis & 1 && s->gathered_rank++ < FERRY_MAX_RANK)
            s->gathered_shape[s->gathered_rank - 1] = extents[axis];
}

/* Returns how many elements the temporary then has; infinity if it has too many axes. */
static double shape_gathered(splitter *s, bool is_keyed, int64_t loads) {
    const fy_ir *ir = s->listing.ir;
    const fy_values *values = s->maker.values;
    s->is_keyed = is_keyed;
    s->gathered_rank = 1;
    s->gathered_shape[0] = loads;
    if (is_keyed) {
        add_gathered_axes(s, ir->arrays[s->key.array].rank, values->shapes[s->key.array], ~0U);
        add_gathered_axes(s, own_array(s)->rank, values->shapes[s->sections->array],
                          s->key.free_axes);
    } else {
        add_gathered_axes(s, ir->rank, s->box->end, ~0U);
    }
    double elements = s->gathered_rank > FERRY_MAX_RANK ? INFINITY : 1;
    for (int axis = 0; axis < fy_min(s->gathered_rank, FERRY_MAX_RANK); axis++)
        elements *= (double)s->gathered_shape[axis];
    return elements;
}

/* The most that one invocation makes, which is how far a trial's stores may reach. */
static int64_t count_loads(splitter *s, fy_split_part *trial) {
    if (isinf(shape_gathered(s, false, MOST_GATHERED_LOADS + 1)))
        return INT64_MAX;
    make_part(s, FY_BY_SECTIONS, trial);
    fy_footprint footprints[FY_MAX_ARRAYS];
    if (fy_analyse(trial->ir) != FERRY_OK ||
        fy_find_footprints(&(fy_scene){trial->ir, &trial->values}, &trial->box, footprints,
                           &(fy_proof){0}) != FERRY_OK)
        fy_meet_obstacle(&s->maker, NULL);
    fy_start_maker(&s->maker, &s->arena);
    fy_ir_free(trial->ir);
    trial->ir = NULL;
    const fy_cover *written = &footprints[s->gathered].written;
    return written->any ? written->axes[0].end[written->axes[0].count - 1] : 1;
}

static void choose_gathered(splitter *s, fy_split_part *trial) {
    int64_t loads = count_loads(s, trial);
    double by_loads = loads <= MOST_GATHERED_LOADS ? shape_gathered(s, false, loads) : INFINITY;
    s->key_indices = FY_BUILD(&s->maker.build, __typeof__(*s->key_indices), s->listing.count + 1);
    if (fy_find_key(&s->maker.build, &s->listing, s->sections->array, &s->key) &&
        shape_gathered(s, true, s->key.count) < by_loads)
        return;
    if (isinf(by_loads))
        fy_meet_obstacle(&s->maker, "an invocation may load too many of its elements");
    shape_gathered(s, false, loads);
}

static bool try_splitting(splitter *s, const fy_ir *ir, fy_split_part *parts) {
    if (setjmp(s->exit))
        return false;
    fy_start_maker(&s->maker, &s->arena);
    if (ir->lane_rank > 0)
        fy_meet_obstacle(&s->maker, "the kernel runs in groups");
    s->listing = fy_list_statements(&s->maker.build, ir);
    find_units(s);
    find_slice(s, FY_BY_SECTIONS);
    if (s->gathers)
        choose_gathered(s, &parts[FY_BY_SECTIONS]);
    find_slice(s, FY_THE_REST);
    make_part(s, FY_BY_SECTIONS, &parts[FY_BY_SECTIONS]);
    if (other_outputs(s))
        make_part(s, FY_THE_REST, &parts[FY_THE_REST]);
    return true;
}

ferry_status fy_split_by_sections(const fy_ir *ir, const fy_values *values, const fy_box *box,
                                  const fy_sections *sections,
                                  fy_split_part parts[static FY_SPLIT_PARTS],
                                  const char **obstacle) {
    *obstacle = NULL;
    parts[FY_BY_SECTIONS].ir = parts[FY_THE_REST].ir = NULL;
    splitter *s = FY_NEW(splitter);
    if (!s)
        return FY_OUT_OF_MEMORY();
    s->maker = (fy_part_maker){.exit = &s->exit, obstacle, &s->listing, values, .replace = replace};
    s->box = box;
    s->sections = sections;
    s->gathers = ir->arrays[sections->array].role == FERRY_IN;
    bool is_split = try_splitting(s, ir, parts);
    fy_builder_free(&s->maker.build);
    fy_arena_free(&s->arena);
    fy_free(s);
    for (int i = 0; i < FY_SPLIT_PARTS && !is_split; i++) {
        fy_ir_free(parts[i].ir);
        parts[i].ir = NULL;
    }
    return is_split || *obstacle ? FERRY_OK : FY_OUT_OF_MEMORY();
}
