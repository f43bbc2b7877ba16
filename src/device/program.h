/* A program is one instance of a kernel, with the variants of it that a device has compiled. */
#ifndef FY_DEVICE_PROGRAM_H
#define FY_DEVICE_PROGRAM_H

#include "device/device.h"
#include "lang/compile.h"
#include "lang/fusion.h"
#include "lang/work.h"

typedef struct fy_program {
    atomic_int references;
    fy_ir *ir;
    fy_work work; /* of an invocation, whatever the launch */
    fy_census census;
    atomic_bool has_tried_barriers; /* a launch has passed fy_refuse_shared_races() */
    uint64_t window_sizes;          /* from fy_find_window_sizes() */
    struct fy_foreign *foreign;     /* NULL for one of Ferry's own */
    struct fy_routine *routine;     /* NULL unless a function of the host's runs the foreign one */
    void (*unload)(void *code);     /* NULL if its code is the back end's */
    atomic_int devices;             /* that have code of it; each holds a reference */
    struct fy_program *whole;       /* a reference to the one that it is a part of, or NULL */
    fy_recipe *recipe;              /* NULL unless it is fused from two others */
    _Atomic uint64_t declined;    /* a hash of the last launch in which that fusion would not pay */
    pthread_mutex_t lock;         /* of `fusions` */
    struct fy_fusion *fusions;    /* those of which it is the host */
    struct fy_lifeline *lifeline; /* tells those of which it is the guest when it has gone */
    struct fy_codes {
        struct fy_code {
            fy_variant variant;
            void *handle;
            fy_target target; /* that it was made for */
        } * items;
        int count, capacity;
        bool speculates; /* some variant does, and so may be far slower on other data */
        double speed;    /* in operations a second, when it was last timed; else 0 */
        struct fy_program *next_loaded;
    } codes[FY_MAX_DEVICES]; /* each belongs to the device of that number */
} fy_program;

/* These four may be called from any thread. */
ferry_status fy_program_create(const fy_module *module, const fy_signature *signature,
                               const fy_specials *specials, fy_program **program);
fy_program *fy_program_retain(fy_program *program);
void fy_program_release(fy_program *program);

/* Gives NULL if the two cannot be fused, or have not been and it `may_make` nothing. The program
 * lives as long as both of them. */
ferry_status fy_program_fuse(fy_program *host, fy_program *guest, const fy_link *link,
                             bool may_make, fy_program **fused);

/* Takes an IR that fy_split_by_sections() made from the whole's, whatever the status. */
ferry_status fy_program_of_part(fy_program *whole, fy_ir *ir, fy_program **part);

#define FY_BUILT_IN_FILE "<built-in>"

/* For profiles: its name, marked if it is a built-in. */
fy_label fy_program_label(const fy_ir *ir);

/* ---- Code on a device ---- */

/* Gives a foreign program its one code. `unload_code` is NULL if that is the back end's. If this
 * fails, the caller still has it. */
ferry_status fy_program_adopt_code(fy_device *device, fy_program *program, void *code,
                                   void (*unload_code)(void *code));

typedef struct fy_code_request {
    fy_program *program;
    const fy_variant *variant;
} fy_code_request;

/* Builds side by side those that the device lacks. If that fails, `*failed` is the request's place.
 */
ferry_status fy_build_codes(fy_device *device, const fy_code_request *requests, int count,
                            int *failed);

/* Changes a variant without blocks to one with them that the device has, and that suits the proof,
 * unless it has this one too. So a small crop runs on the code of a large one. Likewise, only a
 * box so large as to repay a compilation insists on the packs that its rows allow. */
void fy_reuse_blocks(const fy_device *device, const fy_program *program, fy_proof proof,
                     const fy_box *box, fy_variant *variant);

/* Finds a variant in memory or on disk, or else compiles it. */
ferry_status fy_program_code(fy_device *device, fy_program *program, const fy_variant *variant,
                             void **code);

/* What must follow code that is a first attempt; else NULL. */
void *fy_program_second_attempt(const fy_device *device, const fy_program *program,
                                const void *code);

/* The target that code was made for: the device's, but maybe with smaller groups, or for an
 * attempt. */
fy_target fy_program_target(const fy_device *device, const fy_program *program, const void *code);

/* Unloads the code that is not the back end's, which may need an engine that is about to go. */
void fy_device_close_routines(fy_device *device);

void fy_device_drop_programs(fy_device *device);

#endif
