/* A Vulkan driver that makes lavapipe look like a discrete card, so that the back end's paths for
 * one run without one. It has a family of two transfer queues, each queue runs its commands as late
 * as its semaphores allow, and cached host memory is not coherent. So a missing wait, flush or
 * invalidation gives wrong bytes, and the validation layer above sees a card's rules. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vk_icd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define EXPORT __attribute__((visibility("default")))

#define REPLACED(X)                                                                                \
    X(GetDeviceProcAddr)                                                                           \
    X(GetPhysicalDeviceQueueFamilyProperties)                                                      \
    X(GetPhysicalDeviceQueueFamilyProperties2)                                                     \
    X(GetPhysicalDeviceMemoryProperties)                                                           \
    X(GetPhysicalDeviceMemoryProperties2)                                                          \
    X(CreateDevice)                                                                                \
    X(DestroyDevice)                                                                               \
    X(CreateCommandPool)                                                                           \
    X(GetBufferMemoryRequirements)                                                                 \
    X(AllocateMemory)                                                                              \
    X(FreeMemory)                                                                                  \
    X(MapMemory)                                                                                   \
    X(FlushMappedMemoryRanges)                                                                     \
    X(InvalidateMappedMemoryRanges)                                                                \
    X(GetDeviceQueue)                                                                              \
    X(QueueSubmit)                                                                                 \
    X(QueueWaitIdle)                                                                               \
    X(DeviceWaitIdle)                                                                              \
    X(WaitSemaphores)                                                                              \
    X(GetSemaphoreCounterValue)

#define POINTER(name) PFN_vk##name name;
static struct { REPLACED(POINTER) } real;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *zeroed(size_t size) {
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

/* ---- Memory ---- */

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
};

static const VkMemoryType types[] = {{0, 1},
                                     {LOCAL, 0},
                                     {VISIBLE | COHERENT, 1},
                                     {VISIBLE | CACHED, 1},
                                     {LOCAL | VISIBLE | COHERENT, 0}};

/* What the host sees of memory that is not coherent. */
typedef struct cache {
    struct cache *next;
    VkDeviceMemory memory;
    size_t size;
    void *behind;
    _Alignas(16) char bytes[];
} cache;

static cache *caches;

static cache **link_of(VkDeviceMemory memory) {
    cache **link = &caches;
    while (*link && (*link)->memory != memory)
        link = &(*link)->next;
    return link;
}

static cache *cache_of(VkDeviceMemory memory) {
    pthread_mutex_lock(&lock);
    cache *found = *link_of(memory);
    pthread_mutex_unlock(&lock);
    return found;
}

static void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice adapter,
                                              VkPhysicalDeviceMemoryProperties *memory) {
    (void)adapter;
    *memory = (VkPhysicalDeviceMemoryProperties){
        .memoryTypeCount = COUNT_OF(types),
        .memoryHeapCount = 2,
        .memoryHeaps = {{2ULL << 30, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {2ULL << 30}}};
    memcpy(memory->memoryTypes, types, sizeof types);
}

static void GetPhysicalDeviceMemoryProperties2(VkPhysicalDevice adapter,
                                               VkPhysicalDeviceMemoryProperties2 *memory) {
    real.GetPhysicalDeviceMemoryProperties2(adapter, memory);
    GetPhysicalDeviceMemoryProperties(adapter, &memory->memoryProperties);
}

static void GetBufferMemoryRequirements(VkDevice device, VkBuffer buffer,
                                        VkMemoryRequirements *needs) {
    real.GetBufferMemoryRequirements(device, buffer, needs);
    needs->memoryTypeBits = (1U << COUNT_OF(types)) - 1;
}

static VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                               const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory) {
    VkMemoryAllocateInfo plain = *info;
    plain.memoryTypeIndex = 0;
    VkResult result = real.AllocateMemory(device, &plain, callbacks, memory);
    if (result != VK_SUCCESS || !(types[info->memoryTypeIndex].propertyFlags & CACHED))
        return result;
    cache *made = zeroed(sizeof *made + info->allocationSize);
    pthread_mutex_lock(&lock);
    *made = (cache){caches, *memory, info->allocationSize};
    caches = made;
    pthread_mutex_unlock(&lock);
    return real.MapMemory(device, *memory, 0, VK_WHOLE_SIZE, 0, &made->behind);
}

static void FreeMemory(VkDevice device, VkDeviceMemory memory,
                       const VkAllocationCallbacks *callbacks) {
    pthread_mutex_lock(&lock);
    cache **link = link_of(memory), *gone = *link;
    if (gone)
        *link = gone->next;
    pthread_mutex_unlock(&lock);
    free(gone);
    real.FreeMemory(device, memory, callbacks);
}

static VkResult MapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset,
                          VkDeviceSize size, VkMemoryMapFlags flags, void **host) {
    cache *own = cache_of(memory);
    if (!own)
        return real.MapMemory(device, memory, offset, size, flags, host);
    *host = own->bytes + offset;
    return VK_SUCCESS;
}

static VkResult make_agree(uint32_t count, const VkMappedMemoryRange *ranges, bool flushes) {
    for (const VkMappedMemoryRange *range = ranges; range < ranges + count; range++) {
        cache *own = cache_of(range->memory);
        if (!own)
            continue;
        char *host = own->bytes + range->offset, *device = (char *)own->behind + range->offset;
        memcpy(flushes ? device : host, flushes ? host : device,
               range->size == VK_WHOLE_SIZE ? own->size - range->offset : range->size);
    }
    return VK_SUCCESS;
}

static VkResult FlushMappedMemoryRanges(VkDevice device, uint32_t count,
                                        const VkMappedMemoryRange *ranges) {
    (void)device;
    return make_agree(count, ranges, true);
}

static VkResult InvalidateMappedMemoryRanges(VkDevice device, uint32_t count,
                                             const VkMappedMemoryRange *ranges) {
    (void)device;
    return make_agree(count, ranges, false);
}

/* ---- Queues ---- */

enum { MOST_WAITS = 3 };

static const VkQueueFamilyProperties families[] = {
    {VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT, 1, 0, {1, 1, 1}},
    {VK_QUEUE_TRANSFER_BIT, 2, 0, {1, 1, 1}},
    {VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT, 1, 0, {1, 1, 1}}};

typedef struct moment {
    VkSemaphore timeline;
    uint64_t value;
} moment;

typedef struct submission {
    struct submission *next;
    VkCommandBuffer commands;
    moment waits[MOST_WAITS], signal;
} submission;

typedef struct queue {
    VK_LOADER_DATA loader;
    struct queue *next;
    VkDevice device;
    uint32_t family, index;
    submission *oldest;
} queue;

static queue *queues;

static void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice adapter, uint32_t *count,
                                                   VkQueueFamilyProperties *list) {
    (void)adapter;
    if (!list || *count > COUNT_OF(families))
        *count = COUNT_OF(families);
    if (list)
        memcpy(list, families, *count * sizeof *list);
}

static void GetPhysicalDeviceQueueFamilyProperties2(VkPhysicalDevice adapter, uint32_t *count,
                                                    VkQueueFamilyProperties2 *list) {
    (void)adapter;
    if (!list || *count > COUNT_OF(families))
        *count = COUNT_OF(families);
    for (uint32_t i = 0; list && i < *count; i++)
        list[i].queueFamilyProperties = families[i];
}

static VkResult CreateDevice(VkPhysicalDevice adapter, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *callbacks, VkDevice *device) {
    VkDeviceCreateInfo plain = *info;
    plain.queueCreateInfoCount = 1;
    plain.pQueueCreateInfos =
        &(VkDeviceQueueCreateInfo){VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                   .pQueuePriorities = &(float){1}};
    return real.CreateDevice(adapter, &plain, callbacks, device);
}

static void DestroyDevice(VkDevice device, const VkAllocationCallbacks *callbacks) {
    pthread_mutex_lock(&lock);
    for (queue **link = &queues, *own; (own = *link);) {
        if (own->device == device) {
            *link = own->next;
            free(own);
        } else {
            link = &own->next;
        }
    }
    pthread_mutex_unlock(&lock);
    real.DestroyDevice(device, callbacks);
}

static VkResult CreateCommandPool(VkDevice device, const VkCommandPoolCreateInfo *info,
                                  const VkAllocationCallbacks *callbacks, VkCommandPool *pool) {
    VkCommandPoolCreateInfo plain = *info;
    plain.queueFamilyIndex = 0;
    return real.CreateCommandPool(device, &plain, callbacks, pool);
}

static void GetDeviceQueue(VkDevice device, uint32_t family, uint32_t index, VkQueue *handle) {
    pthread_mutex_lock(&lock);
    queue *own = queues;
    while (own && (own->device != device || own->family != family || own->index != index))
        own = own->next;
    if (!own) {
        own = zeroed(sizeof *own);
        *own = (queue){{ICD_LOADER_MAGIC}, queues, device, family, index};
        queues = own;
    }
    pthread_mutex_unlock(&lock);
    *handle = (VkQueue)own;
}

/* The queue that is yet to signal this, if any. */
static queue *bearer_of(moment awaited) {
    for (queue *own = queues; own && awaited.timeline; own = own->next)
        for (const submission *work = own->oldest; work; work = work->next)
            if (work->signal.timeline == awaited.timeline && work->signal.value <= awaited.value)
                return own;
    return NULL;
}

static void reach(moment awaited);

static void run_oldest(queue *own) {
    submission *work = own->oldest;
    for (int i = 0; i < MOST_WAITS; i++)
        reach(work->waits[i]);
    own->oldest = work->next;
    uint32_t signals = work->signal.timeline != VK_NULL_HANDLE;
    VkTimelineSemaphoreSubmitInfo values = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                            .signalSemaphoreValueCount = signals,
                                            .pSignalSemaphoreValues = &work->signal.value};
    VkSubmitInfo info = {
        VK_STRUCTURE_TYPE_SUBMIT_INFO,   &values,
        .commandBufferCount = 1,         .pCommandBuffers = &work->commands,
        .signalSemaphoreCount = signals, .pSignalSemaphores = &work->signal.timeline};
    VkQueue only = VK_NULL_HANDLE;
    real.GetDeviceQueue(own->device, 0, 0, &only);
    if (real.QueueSubmit(only, 1, &info, VK_NULL_HANDLE) || real.QueueWaitIdle(only))
        abort();
    free(work);
}

static void reach(moment awaited) {
    for (queue *own; (own = bearer_of(awaited));)
        run_oldest(own);
}

/* It takes what Ferry and its tests submit: one command buffer, and no fence. */
static VkResult QueueSubmit(VkQueue handle, uint32_t count, const VkSubmitInfo *info,
                            VkFence fence) {
    if (count != 1 || fence || info->commandBufferCount != 1 ||
        info->waitSemaphoreCount > MOST_WAITS || info->signalSemaphoreCount > 1)
        return VK_ERROR_FEATURE_NOT_PRESENT;
    const VkTimelineSemaphoreSubmitInfo *values = info->pNext;
    submission *work = zeroed(sizeof *work);
    work->commands = info->pCommandBuffers[0];
    for (uint32_t i = 0; i < info->waitSemaphoreCount; i++)
        work->waits[i] = (moment){info->pWaitSemaphores[i], values->pWaitSemaphoreValues[i]};
    if (info->signalSemaphoreCount > 0)
        work->signal = (moment){info->pSignalSemaphores[0], values->pSignalSemaphoreValues[0]};
    pthread_mutex_lock(&lock);
    submission **link = &((queue *)handle)->oldest;
    while (*link)
        link = &(*link)->next;
    *link = work;
    pthread_mutex_unlock(&lock);
    return VK_SUCCESS;
}

static VkResult run_all(VkDevice device, VkQueue handle) {
    pthread_mutex_lock(&lock);
    for (queue *own = queues; own; own = own->next)
        while (own->oldest && (own->device == device || (VkQueue)own == handle))
            run_oldest(own);
    pthread_mutex_unlock(&lock);
    return VK_SUCCESS;
}

static VkResult QueueWaitIdle(VkQueue handle) {
    return run_all(VK_NULL_HANDLE, handle);
}

static VkResult DeviceWaitIdle(VkDevice device) {
    return run_all(device, VK_NULL_HANDLE);
}

static VkResult WaitSemaphores(VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout) {
    pthread_mutex_lock(&lock);
    for (uint32_t i = 0; i < info->semaphoreCount; i++)
        reach((moment){info->pSemaphores[i], info->pValues[i]});
    pthread_mutex_unlock(&lock);
    return real.WaitSemaphores(device, info, timeout);
}

/* Every few polls run one command, so that a caller which never blocks still gets on. */
static VkResult GetSemaphoreCounterValue(VkDevice device, VkSemaphore timeline, uint64_t *value) {
    static unsigned polls;
    pthread_mutex_lock(&lock);
    queue *own = bearer_of((moment){timeline, UINT64_MAX});
    if (own && ++polls % 7 == 0)
        run_oldest(own);
    pthread_mutex_unlock(&lock);
    return real.GetSemaphoreCounterValue(device, timeline, value);
}

/* ---- Loading ---- */

static PFN_vkVoidFunction replace(const char *name, PFN_vkVoidFunction function);

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
    return replace(name, real.GetDeviceProcAddr(device, name));
}

static PFN_vkVoidFunction replace(const char *name, PFN_vkVoidFunction function) {
#define REPLACE(call)                                                                              \
    if (function && strcmp(name, "vk" #call) == 0) {                                               \
        real.call = (PFN_vk##call)function;                                                        \
        return (PFN_vkVoidFunction)(call);                                                         \
    }
    REPLACED(REPLACE)
    return function;
}

static void *lavapipe(const char *name) {
    void *library = dlopen(LAVAPIPE, RTLD_NOW);
    return library ? dlsym(library, name) : NULL;
}

EXPORT VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    PFN_vk_icdNegotiateLoaderICDInterfaceVersion negotiate = lavapipe(__func__);
    return negotiate ? negotiate(version) : VK_ERROR_INCOMPATIBLE_DRIVER;
}

EXPORT PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *name) {
    PFN_vk_icdGetInstanceProcAddr find = lavapipe(__func__);
    return find ? replace(name, find(instance, name)) : NULL;
}
