#include "device/program.h"

#include "device/builds.h"
#include "device/order.h"
#include "lang/optimise/window_sizes.h"

#include <stdio.h>
#include <string.h>

/* It outlasts its program for as long as a fusion refers to it. */
struct fy_lifeline {
    atomic_int references;
    atomic_bool has_ended;
};

struct fy_fusion {
    struct fy_fusion *next;
    struct fy_lifeline *guest;
    fy_link link;
    fy_program *program; /* NULL if there can be none */
};

/* Takes the IR, whatever the status. */
static ferry_status make_program(fy_ir *ir, fy_program **program) {
    fy_program *made = *program = FY_NEW(fy_program);
    if (!made) {
        fy_ir_free(ir);
        return FY_OUT_OF_MEMORY();
    }
    made->references = 1;
    made->ir = ir;
    pthread_mutex_init(&made->lock, NULL);
    if ((made->lifeline = FY_NEW(struct fy_lifeline)))
        made->lifeline->references = 1;
    ferry_status status = made->lifeline ? fy_analyse(ir) : FY_OUT_OF_MEMORY();
    if (status == FERRY_OK)
        status = fy_take_census(ir, &made->census);
    if (status == FERRY_OK) {
        made->work = fy_estimate_fixed_work(ir);
        made->window_sizes = fy_find_window_sizes(ir);
    } else {
        fy_program_release(made);
        *program = NULL;
    }
    return status;
}

ferry_status fy_program_create(const fy_module *module, const fy_signature *signature,
                               const fy_specials *specials, fy_program **program) {
    fy_ir *ir = NULL;
    *program = NULL;
    FY_TRY(fy_lower(module, signature, specials, &ir));
    return make_program(ir, program);
}

ferry_status fy_program_of_part(fy_program *whole, fy_ir *ir, fy_program **part) {
    FY_TRY(make_program(ir, part));
    (*part)->whole = fy_program_retain(whole);
    return FERRY_OK;
}

static void let_go(struct fy_lifeline *lifeline) {
    if (lifeline && --lifeline->references == 0)
        fy_free(lifeline);
}

static void drop_fusion(struct fy_fusion **link) {
    struct fy_fusion *fusion = *link;
    *link = fusion->next;
    let_go(fusion->guest);
    fy_program_release(fusion->program);
    fy_free(fusion);
}

static ferry_status make_fused(const fy_program *host, const fy_program *guest, const fy_link *link,
                               fy_program **fused) {
    fy_ir *ir = NULL;
    fy_recipe *recipe = FY_NEW(fy_recipe);
    ferry_status status =
        recipe ? fy_fuse(host->ir, guest->ir, link, &ir, recipe) : FY_OUT_OF_MEMORY();
    if (ir)
        status = make_program(ir, fused);
    if (*fused)
        (*fused)->recipe = recipe;
    else
        fy_free(recipe);
    return status;
}

static ferry_status find_fusion(fy_program *host, fy_program *guest, const fy_link *link,
                                bool may_make, fy_program **fused) {
    for (struct fy_fusion **at = &host->fusions, *known; (known = *at);) {
        if (known->guest == guest->lifeline && memcmp(&known->link, link, sizeof *link) == 0) {
            *fused = known->program;
            return FERRY_OK;
        }
        if (known->guest->has_ended)
            drop_fusion(at);
        else
            at = &known->next;
    }
    if (!may_make)
        return FERRY_OK;
    struct fy_fusion *made = FY_NEW(struct fy_fusion);
    ferry_status status = made ? make_fused(host, guest, link, fused) : FY_OUT_OF_MEMORY();
    if (status != FERRY_OK) {
        fy_free(made);
        return status;
    }
    guest->lifeline->references++;
    *made = (struct fy_fusion){host->fusions, guest->lifeline, *link, *fused};
    host->fusions = made;
    return FERRY_OK;
}

ferry_status fy_program_fuse(fy_program *host, fy_program *guest, const fy_link *link,
                             bool may_make, fy_program **fused) {
    *fused = NULL;
    pthread_mutex_lock(&host->lock);
    ferry_status status = find_fusion(host, guest, link, may_make, fused);
    pthread_mutex_unlock(&host->lock);
    return status;
}

fy_label fy_program_label(const fy_ir *ir) {
    fy_label label;
    snprintf(label.text, sizeof label.text, "%s%s", ir->name,
             ir->file && strcmp(ir->file, FY_BUILT_IN_FILE) == 0 ? " (built in)" : "");
    return label;
}

fy_program *fy_program_retain(fy_program *program) {
    program->references++;
    return program;
}

void fy_program_release(fy_program *program) {
    if (!program || --program->references > 0)
        return;
    while (program->fusions)
        drop_fusion(&program->fusions);
    if (program->lifeline)
        program->lifeline->has_ended = true;
    let_go(program->lifeline);
    pthread_mutex_destroy(&program->lock);
    fy_free(program->recipe);
    fy_ir_free(program->ir);
    fy_program_release(program->whole);
    fy_free(program->foreign);
    fy_free(program->routine);
    for (int i = 0; i < FY_MAX_DEVICES; i++)
        fy_free(program->codes[i].items);
    fy_free(program);
}

static struct fy_codes *codes_of(const fy_device *device, fy_program *program) {
    return &program->codes[device->number];
}

static void unload(fy_device *device, fy_program **link) {
    fy_program *program = *link;
    if (device->loss.status == FERRY_OK)
        fy_device_wait(device, FY_COMPUTE, device->submitted[FY_COMPUTE]);
    struct fy_codes *codes = codes_of(device, program);
    for (int i = 0; i < codes->count; i++) {
        if (program->unload)
            program->unload(codes->items[i].handle);
        else
            device->backend->unload(device->self, codes->items[i].handle);
    }
    codes->count = 0;
    *link = codes->next_loaded;
    program->devices--;
    fy_program_release(program);
}

/* A job holds its programs until its commands are submitted, so one that only devices still refer
 * to has no more to come. */
static void unload_abandoned(fy_device *device) {
    for (fy_program **link = &device->loaded; *link;) {
        if ((*link)->references == (*link)->devices)
            unload(device, link);
        else
            link = &codes_of(device, *link)->next_loaded;
    }
}

void fy_device_close_routines(fy_device *device) {
    for (fy_program **link = &device->loaded; *link;) {
        if ((*link)->unload)
            unload(device, link);
        else
            link = &codes_of(device, *link)->next_loaded;
    }
}

void fy_device_drop_programs(fy_device *device) {
    while (device->loaded)
        unload(device, &device->loaded);
}

static ferry_status make_room_for_codes(fy_device *device, fy_program *program, int count) {
    unload_abandoned(device);
    struct fy_codes *codes = codes_of(device, program);
    struct fy_code *items =
        fy_grow(codes->items, &codes->capacity, codes->count + count, sizeof *items);
    codes->items = items ? items : codes->items;
    return items ? FERRY_OK : FY_OUT_OF_MEMORY();
}

static void add_code(fy_device *device, fy_program *program, struct fy_code code) {
    struct fy_codes *codes = codes_of(device, program);
    codes->items[codes->count++] = code;
    codes->speculates |= code.target.attempt == FY_FIRST_ATTEMPT;
    if (codes->count == 1) {
        codes->next_loaded = device->loaded;
        device->loaded = fy_program_retain(program);
        program->devices++;
    }
}

ferry_status fy_program_adopt_code(fy_device *device, fy_program *program, void *code,
                                   void (*unload_code)(void *code)) {
    FY_TRY(make_room_for_codes(device, program, 1));
    program->unload = unload_code;
    add_code(device, program, (struct fy_code){.handle = code, .target = device->traits.target});
    return FERRY_OK;
}

/* The attempts of one variant lie together, in order. */
static const struct fy_code *find_code(const fy_device *device, const fy_program *program,
                                       const fy_variant *variant) {
    static const struct fy_code none;
    const struct fy_codes *codes = &program->codes[device->number];
    if (program->routine && codes->count == 0) /* a built-in one needs no code */
        return &none;
    for (int i = 0; i < codes->count; i++)
        if (program->foreign || memcmp(&codes->items[i].variant, variant, sizeof *variant) == 0)
            return &codes->items[i];
    return NULL;
}

void fy_reuse_blocks(const fy_device *device, const fy_program *program, fy_proof proof,
                     const fy_box *box, fy_variant *variant) {
    enum { LARGE_BOX = 1 << 22 };
    bool is_small = fy_box_points(box, program->ir->rank) < LARGE_BOX;
    const struct fy_codes *codes = &program->codes[device->number];
    for (int i = 0; proof.in_range && i < codes->count && !find_code(device, program, variant);
         i++) {
        fy_variant like = codes->items[i].variant;
        bool suits = proof.is_near || !like.is_near;
        if (!variant->long_variables) {
            like.long_variables = like.is_near = 0;
            memset(like.crosswise, 0, sizeof like.crosswise);
        }
        like.row_pack = is_small ? variant->row_pack : like.row_pack;
        if (suits && memcmp(&like, variant, sizeof like) == 0)
            *variant = codes->items[i].variant;
    }
}

static bool needs_build(const fy_device *device, const fy_code_request *requests, int place) {
    const fy_code_request *own = &requests[place];
    if (find_code(device, own->program, own->variant))
        return false;
    for (const fy_code_request *other = requests; other < own; other++)
        if (other->program == own->program &&
            memcmp(other->variant, own->variant, sizeof *own->variant) == 0)
            return false;
    return true;
}

/* Gives the number of builds. */
static int list_builds(const fy_device *device, const fy_code_request *requests, int count,
                       fy_build *builds) {
    fy_build *next = builds;
    for (int i = 0; i < count; i++) {
        if (!needs_build(device, requests, i))
            continue;
        const fy_ir *ir = requests[i].program->ir;
        fy_target target = device->traits.target;
        bool speculates = fy_can_speculate(ir, requests[i].variant, target);
        for (fy_attempt_kind attempt = speculates ? FY_FIRST_ATTEMPT : FY_ONLY_ATTEMPT;
             attempt <= (speculates ? FY_SECOND_ATTEMPT : FY_ONLY_ATTEMPT); attempt++)
            *next++ = (fy_build){ir, requests[i].variant, fy_target_of_attempt(target, attempt), i,
                                 fy_program_label(ir)};
    }
    return (int)(next - builds);
}

static ferry_status build_missing(fy_device *device, const fy_code_request *requests, int count,
                                  fy_build *builds, int *failed) {
    int build_count = list_builds(device, requests, count, builds);
    for (int i = 0; i < build_count; i++)
        FY_TRY(make_room_for_codes(device, requests[builds[i].request].program, build_count));
    FY_TRY(fy_run_builds(device, builds, build_count, failed));
    for (const fy_build *build = builds; build < builds + build_count; build++)
        add_code(device, requests[build->request].program,
                 (struct fy_code){*build->variant, build->code, build->target});
    return FERRY_OK;
}

ferry_status fy_build_codes(fy_device *device, const fy_code_request *requests, int count,
                            int *failed) {
    int first = 0;
    while (first < count && find_code(device, requests[first].program, requests[first].variant))
        first++;
    if (first == count)
        return FERRY_OK;
    *failed = first;
    fy_build *builds = fy_allocate(2 * (size_t)count * sizeof *builds);
    ferry_status status =
        builds ? build_missing(device, requests, count, builds, failed) : FY_OUT_OF_MEMORY();
    fy_free(builds);
    return status;
}

ferry_status fy_program_code(fy_device *device, fy_program *program, const fy_variant *variant,
                             void **code) {
    FY_TRY(fy_build_codes(device, &(fy_code_request){program, variant}, 1, &(int){0}));
    *code = find_code(device, program, variant)->handle;
    return FERRY_OK;
}

static const struct fy_code *entry_of(const fy_device *device, const fy_program *program,
                                      const void *code) {
    const struct fy_codes *codes = &program->codes[device->number];
    for (int i = 0; i < codes->count; i++)
        if (codes->items[i].handle == code)
            return &codes->items[i];
    return NULL;
}

void *fy_program_second_attempt(const fy_device *device, const fy_program *program,
                                const void *code) {
    const struct fy_code *entry = entry_of(device, program, code);
    return entry && entry->target.attempt == FY_FIRST_ATTEMPT ? entry[1].handle : NULL;
}

fy_target fy_program_target(const fy_device *device, const fy_program *program, const void *code) {
    const struct fy_code *entry = entry_of(device, program, code);
    return entry ? entry->target : device->traits.target;
}
