/* An open Vulkan device, and the parts of the back-end table that work on one. */
#ifndef FY_BACKENDS_VULKAN_DEVICE_H
#define FY_BACKENDS_VULKAN_DEVICE_H

#include "backends/vulkan/adapter.h"

/* Command n of a queue has slot n % FY_VULKAN_SLOTS, and its descriptors come from the pool of that
 * slot's page. A page is reused once all of its commands are complete. */
enum { FY_VULKAN_SLOTS = 128, FY_VULKAN_PAGE = 32 };

typedef enum fy_vulkan_family { FY_COMPUTE_FAMILY, FY_TRANSFER_FAMILY } fy_vulkan_family;

typedef struct fy_vulkan_memory {
    VkBuffer buffer;
    VkDeviceMemory allocation; /* none for an application's buffer */
    void *host;
    bool is_incoherent, is_readback;
} fy_vulkan_memory;

typedef struct fy_vulkan_queue {
    VkQueue handle; /* several may have the same */
    fy_vulkan_family family;
    VkSemaphore timeline; /* each command signals its serial */
    uint64_t submitted, completed;
    struct fy_vulkan_slot {
        VkQueue ran_on;
        VkCommandBuffer commands[2]; /* for each family; made when first needed */
    } slots[FY_VULKAN_SLOTS];
} fy_vulkan_queue;

typedef struct fy_vulkan {
    fy_vulkan_adapter adapter;
    int index; /* of the adapter, unless it is the application's */
    VkDevice handle;
    uint32_t family_count, families[2]; /* these and the pools go by fy_vulkan_family */
    VkCommandPool command_pools[2];
    fy_vulkan_queue queues[FY_QUEUE_COUNT];

    uint32_t allocations;
    fy_vulkan_memory *values; /* FY_MAX_PARAMETER_BYTES for each slot of FY_COMPUTE */
    uint32_t max_bindings;
    struct fy_vulkan_page {
        VkDescriptorPool pool; /* made when first needed */
        uint64_t number;       /* the serials that it serves, over FY_VULKAN_PAGE */
    } pages[FY_VULKAN_SLOTS / FY_VULKAN_PAGE];
} fy_vulkan;

/* ---- memory.c ---- */

ferry_status fy_vulkan_allocate(void *self, fy_memory_kind kind, int64_t size, void **memory);
ferry_status fy_vulkan_allocate_values(fy_vulkan *device);
void fy_vulkan_free(void *self, fy_memory_kind kind, void *memory);
ferry_status fy_vulkan_map(void *self, void *memory, void **host);
ferry_status fy_vulkan_flush(const fy_vulkan *device, const fy_vulkan_memory *memory);
ferry_status fy_vulkan_adopt(void *self, const ferry_native_buffer *buffer, void **memory,
                             int64_t *size, int64_t *skipped);

/* ---- kernels.c ---- */

ferry_status fy_vulkan_load_kernel(void *self, const fy_text *binary, const fy_interface *interface,
                                   void **code);
void fy_vulkan_unload_kernel(void *self, void *code);
ferry_status fy_vulkan_record_dispatch(fy_vulkan *device, VkCommandBuffer commands, uint64_t serial,
                                       const fy_dispatch_command *dispatch);

/* ---- queues.c ---- */

/* Makes what the queues need besides their handles and families. */
ferry_status fy_vulkan_start_queues(fy_vulkan *device);
void fy_vulkan_stop_queues(fy_vulkan *device);
ferry_status fy_vulkan_submit(void *self, const fy_ticket *ticket, const fy_command *command);
ferry_status fy_vulkan_wait(void *self, fy_queue which, uint64_t serial, uint64_t *completed);

#endif
