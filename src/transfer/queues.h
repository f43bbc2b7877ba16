/* The engine's state: work that has its ticket, and is waiting for its turn to be submitted. */
#ifndef FY_TRANSFER_QUEUES_H
#define FY_TRANSFER_QUEUES_H

#include "device/timeline.h"
#include "pack/pack.h"
#include "transfer/transforms.h"

enum { FY_MAX_SLOTS = 32, FY_MAX_CHUNKS = 256, FY_MAX_TRANSFERS = 64, FY_MAX_COMPUTES = 128 };
_Static_assert(FY_MAX_CHUNKS + FY_MAX_COMPUTES <= FY_MAX_UNSUBMITTED, "a timeline holds them all");

typedef struct fy_slot {
    void *memory;
    bool is_taken;
    uint64_t busy_until; /* the serial of the upload that reads it */
} fy_slot;

typedef struct fy_transfer {
    fy_region region, stream;
    const fy_packer *packer;
    uint64_t last;     /* the serial of its last chunk */
    uint64_t after[2]; /* in each direction, the last earlier chunk whose host bytes conflict */
} fy_transfer;

/* One step of a transfer. Its serial is that of its ticket. */
typedef struct fy_chunk {
    const fy_transfer *transfer;
    int64_t position, bytes, lead;
    fy_ticket ticket;
    fy_copy_command copy;
    fy_slot *slot;
    fy_packing packing;
    fy_task task;
    fy_stopwatch watch;
} fy_chunk;

/* A lane holds the transfers of one direction. An upload is packed and then submitted; a download
 * is submitted and then unpacked. Each stage takes the chunks in order. A direct chunk has no slot
 * and nothing to pack, and uses the host's memory until it is complete. */
typedef struct fy_lane {
    fy_direction direction;
    fy_queue queue;
    uint64_t packing;                      /* the last chunk whose packing or unpacking has begun */
    uint64_t finished;                     /* the last chunk that the host is done with */
    uint64_t first_transfer, end_transfer; /* those that are unfinished */
    int64_t slot_size;                     /* a chunk, unless the driver refused that */
    int slot_count, max_slots;
    fy_slot slots[FY_MAX_SLOTS];
    fy_buffer *scratch[FY_SCRATCH_BUFFERS / 2];
    unsigned scratch_uses;
    fy_transfer transfers[FY_MAX_TRANSFERS];
    fy_chunk chunks[FY_MAX_CHUNKS];
} fy_lane;

typedef struct fy_compute {
    fy_ticket ticket;
    fy_command plain; /* for FY_DISPATCH, `dispatch` holds it */
    fy_dispatch dispatch;
} fy_compute;

struct fy_engine {
    fy_device *device;
    fy_staging staging;
    int64_t scratch_size; /* the device's, unless the driver refused that */
    bool was_refused;     /* any memory, since its sizes were last restored */
    bool has_moved;
    unsigned idle_rounds;
    fy_lane lanes[2];
    fy_compute computes[FY_MAX_COMPUTES];
    fy_transform_plan transform_plans[FY_KEPT_TRANSFORM_PLANS]; /* the latest used first */
};

#endif
