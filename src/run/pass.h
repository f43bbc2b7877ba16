/* A pass is one program over one index space, with arrays that do not overlap in any way that
 * matters. Its schedule says where each array lives and how the space is cut into batches. */
#ifndef FY_RUN_PASS_H
#define FY_RUN_PASS_H

#include "array/cache.h"
#include "device/foreign.h"
#include "run/cover.h"
#include "transfer/detour.h"

typedef struct fy_operand {
    fy_storage *storage;
    fy_view view;
    const char *name;  /* as the caller knows it */
    bool fetch;        /* download what is written as the batches finish */
    bool is_transient; /* make no tile for it */
} fy_operand;

/* The values of a small array that steers indices, as they were before the job. */
typedef struct fy_steering {
    fy_view view;
    bool is_known;
    fy_number contents[];
} fy_steering;

typedef enum fy_purpose {
    FY_KERNEL_PASS,
    FY_COPY_PASS,
    FY_SNAPSHOT_PASS,
    FY_FINISH_PASS
} fy_purpose;

typedef struct fy_pass {
    struct fy_pass *next;
    fy_purpose purpose;
    bool through_device;
    int64_t batch_cap; /* 0 for none */
    bool reports_progress;
    fy_program *program;
    fy_values values;
    fy_box box; /* from 0, and not empty */
    fy_steering *steering[FY_MAX_ARRAYS];
    fy_operand operands[];
} fy_pass;

enum { FY_MAX_STREAM_BUFFERS = 3 };

typedef struct fy_placement {
    enum {
        FY_STREAMED, /* through a few recycled buffers, outside the cache */
        FY_RESIDENT, /* in a tile */
        FY_IN_PLACE, /* on a device that shares host memory */
    } residence;
    fy_footprint footprint; /* of the whole pass */

    /* Unless streamed: `block` of the array lies at `placed`, which it shares with operand `owner`,
     * or has to itself if that is its own number. */
    fy_block block;
    fy_view placed;
    int owner;
    fy_tile *tile;    /* NULL if it is still to be made... */
    fy_region region; /* ...like this */
    int64_t missing;  /* bytes of the footprint that the tile lacks */

    int buffer_count; /* if streamed */
    int64_t buffer_size;
    int64_t scratch_size; /* for detours */
} fy_placement;

typedef struct fy_schedule {
    const fy_device *device;
    const fy_pass *pass;
    const fy_ir *ir;
    fy_scene scene;
    bool is_on_host;     /* every array is used in place */
    bool copies_on_host; /* and the pass is a copy, which needs no kernel */
    uint32_t packed;     /* arrays that share one binding, by a detour, for want of more */
    uint32_t joined;     /* a foreign kernel's outputs that overlap others, and share their tile */
    fy_proof proof;
    fy_box interior;
    fy_variant variant;
    int64_t extents[FERRY_MAX_RANK]; /* of a batch */
    int order[FERRY_MAX_RANK];       /* of the loops over batches, outermost first */
    int64_t batch_count;
    double moved; /* an estimate of the bytes that cross the link */
    fy_placement placements[];
} fy_schedule;

static inline bool fy_is_written(const fy_schedule *schedule, int array) {
    return schedule->ir->arrays[array].role != FERRY_IN;
}

/* Whether the host must read the fault word before anything takes the results. */
static inline bool fy_reads_fault(const fy_schedule *schedule) {
    const fy_pass *pass = schedule->pass;
    return !schedule->proof.in_range ||
           (schedule->device->traits.target.cuts_loops && pass->purpose == FY_KERNEL_PASS &&
            !pass->program->foreign);
}

/* ---- schedule.c ---- */

/* Changes nothing, and holds for as long as the cache does not change. With no cache it needs no
 * turn, and only says whether the pass can run at all. Free it with fy_free(). */
ferry_status fy_schedule_pass(const fy_device *device, const fy_cache *cache, const fy_pass *pass,
                              fy_schedule **schedule);

/* ---- foreign_pass.c ---- */

/* The outputs that overlap this one, directly or through others, and it too; 0 if there are none.
 */
uint32_t fy_overlapping_outputs(const fy_pass *pass, int array);

/* Proposes one tile for such outputs. Fails if they cannot lie in one. */
ferry_status fy_propose_joint_tile(const fy_cache *cache, fy_schedule *schedule, int array);

/* Refuses what a strict kernel cannot take of these windows. */
ferry_status fy_refuse_detours(const fy_schedule *schedule, const fy_footprint *footprints);

/* Checks every batch against the kernel's parameters. A batch that needs a detour which a strict
 * kernel forbids gives FERRY_ERROR_MEMORY, since another placement may do. */
ferry_status fy_check_foreign_batches(const fy_schedule *schedule);

/* ---- batches.c ---- */

/* Cuts the index space so that streamed arrays fit `room`, with one buffer each unless `overlaps`,
 * and completes the schedule. */
ferry_status fy_choose_batches(const fy_device *device, int64_t room, bool overlaps,
                               fy_schedule *schedule);
fy_box fy_batch_box(const fy_schedule *schedule, int64_t number);
ferry_status fy_pass_footprints(const fy_schedule *schedule, const fy_box *box,
                                fy_footprint *footprints, fy_proof *proof);
/* The same, within those of the whole pass. */
ferry_status fy_batch_footprints(const fy_schedule *schedule, const fy_box *box,
                                 fy_footprint *footprints);

/* ---- window.c ---- */

/* Where one batch finds an array: `cover`, with its gaps closed, lies at `placed`. */
typedef struct fy_holding {
    fy_cover cover;
    fy_view placed;
} fy_holding;

fy_holding fy_holding_for(const fy_schedule *schedule, int array, const fy_cover *touched);

/* How the kernel gets each array of one batch. */
typedef struct fy_delivery {
    fy_detour detours[FY_MAX_ARRAYS];
    int64_t scratch_sizes[FY_MAX_ARRAYS];
    fy_window windows[FY_MAX_ARRAYS];
} fy_delivery;

static inline bool fy_may_detour(const fy_schedule *schedule) {
    return schedule->packed || schedule->pass->program->foreign;
}

void fy_plan_delivery(const fy_schedule *schedule, const fy_footprint *footprints,
                      fy_delivery *delivery);

/* Block `number` of `part`, which lies in the holding, paired with its place there. */
fy_region fy_holding_region(const fy_holding *holding, const fy_view *host, const fy_cover *part,
                            int number);

/* ---- execute.c, copy.c ---- */

/* Told when `done` of a pass's `count` batches are complete. A failure ends the pass. */
typedef struct fy_watcher {
    ferry_status (*report)(void *user, int64_t done, int64_t count);
    void *user;
} fy_watcher;

/* Leaves the engine drained. `code` is from fy_dispatch_prepare(). */
ferry_status fy_execute(fy_cache *cache, fy_schedule *schedule, void *code, fy_watcher watcher);

bool fy_copy_suits_host(const fy_device *device, const fy_cache *cache, const fy_pass *pass);
ferry_status fy_copy_on_host(fy_cache *cache, const fy_schedule *schedule, fy_watcher watcher);

#endif
