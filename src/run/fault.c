/* From the fault word to a message. */
#include "run/schedule.h"

#include <string.h>

static ferry_status out_of_range(const fy_node *node, const fy_access *access) {
    const fy_ir *ir = node->program->ir;
    int array = access->array;
    fy_label shape = access->is_local
                         ? fy_shape_label(ir->locals[array].rank, ir->locals[array].shape)
                         : fy_shape_label(ir->arrays[array].rank, node->values.shapes[array]);
    fy_set_message("%s:%d:%d: kernel '%s' indexed out of range on line %d: '%s' has shape %s",
                   ir->file, access->position.line, access->position.column, ir->name,
                   access->position.line,
                   access->is_local ? ir->locals[array].name : ir->arrays[array].name, shape.text);
    if (node->task && !access->is_local &&
        strcmp(node->operands[array].name, ir->arrays[array].name) != 0)
        fy_set_message("%s; its '%s' is '%s'", ferry_message(), ir->arrays[array].name,
                       node->operands[array].name);
    return fy_blame(FERRY_ERROR_RANGE, NULL, &(fy_usage){node->task});
}

ferry_status fy_check_fault(fy_cache *cache, const fy_pass *pass) {
    const char *last = fy_stage_ir(&pass->stages[pass->stage_count - 1])->name;
    uint32_t fault = 0;
    FY_TRY(fy_engine_read_fault(cache->engine, &fault));
    if (fault == 0)
        return FERRY_OK;
    if (fault == FY_FAULT_CUT_SHORT)
        return FY_FAIL(
            FERRY_ERROR_UNSUPPORTED,
            "the driver cut the loops of kernel '%s'%s short: %s allows a thread 65535 "
            "rounds in all. Put a long loop in the kernel's `for`, or use another device",
            last, pass->stage_count > 1 ? ", or of one before it," : "",
            cache->device->traits.name);
    for (const fy_stage *stage = pass->stages; stage < pass->stages + pass->stage_count; stage++) {
        uint32_t access = fault - 1 - stage->node->values.fault_base;
        if (access < (uint32_t)fy_stage_ir(stage)->access_count)
            return out_of_range(stage->node, fy_stage_ir(stage)->accesses[access]);
    }
    return FY_FAIL(FERRY_ERROR_DEVICE, "kernel '%s' reported an unknown fault", last);
}
