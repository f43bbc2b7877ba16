/* Each node in turn takes in its producers, so a chain grows from its start. The fused node runs in
 * the consumer's place. */
#include "run/graph/fusion.h"
#include "run/graph/workload.h"

#include "base/math.h"

#include <stdio.h>
#include <string.h>

enum {
    FURTHEST_PRODUCER = 32, /* nodes back, which keeps the time linear */
    MOST_PARTS = 16,
    MOST_PROGRAMS = 32, /* that one list fuses, so that a long one cannot compile without end */
    POINTS_IN_A_BATCH = 16,
};

typedef struct fuser {
    fy_nodes *nodes;
    int64_t cap;
    int program_count;
    const fy_program *programs[MOST_PROGRAMS];
} fuser;

typedef struct pair {
    fy_node *producer, *consumer;
    const fy_device *device;
} pair;

/* ---- What may be fused ---- */

static bool is_plain(const fy_node *node) {
    const fy_ir *ir = node->program->ir;
    bool is = (node->task || node->parts[FY_HOST]) && !node->program->foreign &&
              ir->lane_rank == 0 && !ir->has_atomics && !node->is_snapshot &&
              !node->finishes_search && !fy_node_is_empty(node);
    for (int i = 0; i < ir->array_count && is; i++)
        is = !ir->arrays[i].is_shared && !node->operands[i].is_indirect &&
             fy_find_hazard(node, i) == FY_NO_HAZARD;
    return is;
}

static int count_parts(const fy_node *node) {
    return node->parts[FY_HOST]
               ? count_parts(node->parts[FY_HOST]) + count_parts(node->parts[FY_GUEST])
               : 1;
}

/* An input that is never read can do without its values. */
static bool is_use(const fy_node *node, int array) {
    const fy_operand *operand = &node->operands[array];
    return operand->temporary && (operand->role != FERRY_IN || node->program->foreign ||
                                  fy_is_accessed(node->program->ir, array));
}

static bool takes(const fy_node *node, int array, const fy_temporary *temporary) {
    const fy_operand *operand = &node->operands[array];
    return operand->temporary == temporary && operand->role == FERRY_IN && is_use(node, array);
}

/* Whether all that the producer writes is temporaries that no other node uses. */
static bool serves_only(const fy_node *producer, const fy_node *consumer) {
    for (const fy_operand *output = producer->operands;
         output < producer->operands + fy_operand_count(producer); output++) {
        if (output->role == FERRY_IN)
            continue;
        int uses = 1;
        for (int i = 0; output->temporary && i < fy_operand_count(consumer); i++)
            uses += takes(consumer, i, output->temporary) && !fy_is_index_data(consumer, i);
        if (output->role != FERRY_OUT || !output->temporary || output->temporary->uses != uses)
            return false;
    }
    return true;
}

static bool are_of_one_family(const fy_operand *a, const fy_operand *b) {
    return a->temporary && b->temporary && a->temporary->family == b->temporary->family;
}

/* Whether the producer's inputs last until the consumer. What that one does to arrays of the
 * caller's shows as a hazard of the fused node. */
static bool can_wait(const fy_node *producer, const fy_node *consumer) {
    for (const fy_node *node = consumer; node != producer; node = node->previous) {
        for (const fy_operand *output = node->operands;
             output < node->operands + fy_operand_count(node); output++) {
            for (int i = 0; output->role != FERRY_IN && i < fy_operand_count(producer); i++) {
                const fy_operand *input = &producer->operands[i];
                if (input->role == FERRY_IN &&
                    (node == consumer
                         ? input->temporary && input->temporary == output->temporary
                         : fy_may_change(output, input) || are_of_one_family(output, input)))
                    return false;
            }
        }
    }
    return true;
}

static fy_node *find_producer(const fy_node *consumer, const fy_operand *input) {
    if (input->role != FERRY_IN)
        return NULL;
    fy_node *node = consumer->previous;
    for (int back = 1; node && node->number > input->temporary->first_writer; back++)
        node = back < FURTHEST_PRODUCER ? node->previous : NULL;
    for (int i = 0; node && i < fy_operand_count(node); i++)
        if (node->operands[i].temporary == input->temporary && node->operands[i].role != FERRY_IN)
            return node;
    return NULL;
}

/* Whether each point has one element of the array to itself, and each element has a point. */
static bool has_a_point_each(const fy_node *node, int array) {
    const fy_ir *ir = node->program->ir;
    bool has = fy_is_own_element(ir, array);
    for (int axis = 0; axis < ir->rank && has; axis++)
        has = node->box.end[ir->facts->arrays[array].follows[axis]] ==
              node->operands[array].view.shape[axis];
    return has;
}

static bool can_produce_as_guest(const fy_node *producer) {
    bool can = true;
    for (int i = 0; i < fy_operand_count(producer) && can; i++)
        can = producer->operands[i].role == FERRY_IN || has_a_point_each(producer, i);
    return can;
}

static bool can_consume_as_guest(const fy_node *producer, const fy_node *consumer) {
    const fy_ir *ir = producer->program->ir;
    int outputs = 0;
    bool can = true;
    for (int i = 0; i < ir->array_count && can; i++) {
        const fy_temporary *temporary = producer->operands[i].temporary;
        if (producer->operands[i].role == FERRY_IN)
            continue;
        can = ++outputs == 1 && temporary->uses == 2 &&
              fy_variables_with_runs(&ir->facts->arrays[i]) == (1U << ir->rank) - 1;
        for (int j = 0; j < fy_operand_count(consumer) && can; j++)
            can = consumer->operands[j].temporary != temporary || has_a_point_each(consumer, j);
    }
    for (int j = 0; j < fy_operand_count(consumer) && can; j++)
        can = consumer->operands[j].role == FERRY_IN ||
              (consumer->operands[j].role == FERRY_OUT && has_a_point_each(consumer, j));
    return can;
}

static bool overwrites_outputs(const fy_node *node) {
    bool does = true;
    for (int i = 0; i < fy_operand_count(node); i++)
        does &= node->operands[i].role == FERRY_IN || node->workload->overwritten >> i & 1;
    return does;
}

/* What is left to show, once the two have their workloads. */
static bool is_proved(const fy_program *fused, const fy_link *link, const fy_node *host,
                      const fy_node *guest) {
    return guest->workload->proof.in_range &&
           (host->workload->proof.in_range || !fused->recipe->trusts_host) &&
           (!link->host_produces || (overwrites_outputs(host) && overwrites_outputs(guest)));
}

/* ---- Fusing ---- */

static fy_link link_of(const fy_node *host, const fy_node *guest, bool host_produces) {
    fy_link link = {.host_produces = host_produces};
    for (int i = 0; i < fy_operand_count(host); i++) {
        const fy_operand *own = &host->operands[i];
        for (int j = 0; j < fy_operand_count(guest) && !link.twins[i]; j++) {
            const fy_operand *other = &guest->operands[j];
            if ((host_produces ? other : own)->role == FERRY_IN && own->storage == other->storage &&
                fy_operands_equal(own, other))
                link.twins[i] = (uint8_t)(j + 1);
        }
    }
    return link;
}

static ferry_status make_node(fy_nodes *nodes, fy_program *program, fy_node *host, fy_node *guest,
                              fy_node **made) {
    const fy_ir *ir = program->ir;
    fy_node *node = *made = fy_arena_allocate(
        &nodes->arena, sizeof *node + (size_t)ir->array_count * sizeof *node->operands);
    if (!node)
        return FY_OUT_OF_MEMORY();
    node->program = program;
    node->device = host->device;
    node->number = (int)fy_max(host->number, guest->number);
    node->box = host->box;
    node->parts[FY_HOST] = host;
    node->parts[FY_GUEST] = guest;
    for (int i = 0; i < ir->array_count; i++) {
        fy_origin from = program->recipe->arrays[i];
        node->operands[i] = node->parts[from.party]->operands[from.id];
        memcpy(node->values.shapes[i], node->parts[from.party]->values.shapes[from.id],
               sizeof node->values.shapes[i]);
    }
    for (int i = 0; i < ir->scalar_count; i++) {
        fy_origin from = program->recipe->scalars[i];
        const fy_values *values = &node->parts[from.party]->values;
        node->values.scalars[i] = from.axis < 0
                                      ? values->scalars[from.id]
                                      : (fy_number){.i = values->shapes[from.id][from.axis]};
    }
    return FERRY_OK;
}

static ferry_status name_task(fy_nodes *nodes, const pair *p, fy_node *fused) {
    size_t size = strlen(p->producer->task) + strlen(p->consumer->task) + sizeof " + ";
    char *task = fy_arena_allocate(&nodes->arena, size);
    if (!(fused->task = task))
        return FY_OUT_OF_MEMORY();
    snprintf(task, size, "%s + %s", p->producer->task, p->consumer->task);
    return FERRY_OK;
}

static void count_uses(const fy_node *node, int change) {
    for (int i = 0; i < fy_operand_count(node); i++)
        if (is_use(node, i))
            node->operands[i].temporary->uses += change;
}

/* The node may now read one version of a temporary while it writes a later one. */
static void part_families(const fy_node *node) {
    const fy_operand *end = node->operands + fy_operand_count(node);
    for (const fy_operand *output = node->operands; output < end; output++)
        for (const fy_operand *input = node->operands; input < end; input++)
            if (output->role != FERRY_IN && are_of_one_family(output, input) &&
                output->temporary != input->temporary)
                output->temporary->family = output->temporary;
}

static bool is_known(const fuser *f, const fy_program *program) {
    for (int i = 0; i < f->program_count; i++)
        if (f->programs[i] == program)
            return true;
    return false;
}

/* A fused kernel has wider windows than its parts, and nowhere to be cut in two. */
static bool fits(const fuser *f, const fy_device *device, const fy_node *node) {
    const fy_traits *traits = &device->traits;
    int64_t room = fy_min(fy_min(f->cap, device->room), traits->max_binding);
    return POINTS_IN_A_BATCH * node->workload->point_bytes <= (double)room &&
           fy_operand_count(node) < traits->max_bindings;
}

static uint64_t mix(uint64_t hash, int64_t value) {
    hash = (hash ^ (uint64_t)value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* Adds what decides a node's workload. */
static uint64_t mix_launch(uint64_t hash, const fy_node *node) {
    const fy_ir *ir = node->program->ir;
    for (int v = 0; v < ir->rank; v++)
        hash = mix(hash, node->box.end[v]);
    for (int i = 0; i < ir->scalar_count; i++)
        hash = mix(hash, ir->facts->index_scalars >> i & 1 ? node->values.scalars[i].i : 0);
    for (const fy_operand *each = node->operands; each < node->operands + ir->array_count; each++)
        for (int axis = 0; axis < each->view.rank; axis++)
            hash = mix(mix(hash, each->view.shape[axis]), each->view.strides[axis]);
    return hash;
}

/* Leaves `*fused` as it is, unless it replaces the pair. */
static ferry_status try_as(fuser *f, const pair *p, bool host_produces, fy_node **fused) {
    fy_node *host = host_produces ? p->producer : p->consumer, *node = NULL;
    fy_node *guest = host_produces ? p->consumer : p->producer;
    fy_link link = link_of(host, guest, host_produces);
    fy_program *program = NULL;
    bool has_room = f->program_count < MOST_PROGRAMS;
    FY_TRY(fy_program_fuse(host->program, guest->program, &link, has_room, &program));
    uint64_t launch = mix_launch(mix_launch(mix((uint64_t)f->cap, host->device), host), guest);
    if (!program || (!has_room && !is_known(f, program)) || program->declined == launch)
        return FERRY_OK;
    FY_TRY(fy_find_workload(f->nodes, p->device, host));
    FY_TRY(fy_find_workload(f->nodes, p->device, guest));
    if (!is_proved(program, &link, host, guest))
        return FERRY_OK;
    FY_TRY(make_node(f->nodes, program, host, guest, &node));
    if (!is_plain(node))
        return FERRY_OK;
    FY_TRY(fy_find_workload(f->nodes, p->device, node));
    if (!fits(f, p->device, node) || !fy_fusion_pays(p->device, &link, node)) {
        program->declined = launch;
        return FERRY_OK;
    }
    FY_TRY(name_task(f->nodes, p, node));
    if (!is_known(f, program))
        f->programs[f->program_count++] = program;
    count_uses(host, -1);
    count_uses(guest, -1);
    count_uses(node, 1);
    part_families(node);
    fy_nodes_replace(f->nodes, p->producer, p->consumer, node);
    *fused = node;
    return FERRY_OK;
}

static ferry_status try_pair(fuser *f, fy_node *producer, fy_node *consumer, fy_node **fused) {
    pair p = {producer, consumer, fy_node_device(f->nodes, consumer)};
    if (!fy_allows(p.device->traits.target, FY_FUSION) || producer->device != consumer->device ||
        !serves_only(producer, consumer) ||
        count_parts(producer) + count_parts(consumer) > MOST_PARTS || !is_plain(producer) ||
        !is_plain(consumer) || !can_wait(producer, consumer))
        return FERRY_OK;
    if (can_produce_as_guest(producer)) {
        FY_TRY(try_as(f, &p, false, fused));
        /* The other way round would give the same kernel, but lets the producer fault. */
        if (!producer->workload || producer->workload->proof.in_range)
            return FERRY_OK;
    }
    return can_consume_as_guest(producer, consumer) ? try_as(f, &p, true, fused) : FERRY_OK;
}

ferry_status fy_try_fusing(fy_nodes *nodes, int64_t cap, fy_node *producer, fy_node *consumer,
                           fy_node **fused) {
    return try_pair(&(fuser){nodes, cap}, producer, consumer, fused);
}

/* The footprints of a part of a launch must be the same on every device, so it is left alone. */
ferry_status fy_fuse_nodes(fy_nodes *nodes, int64_t cap) {
    fuser f = {nodes, cap};
    if (nodes->setting.is_parted)
        return FERRY_OK;
    for (const fy_node *node = nodes->first; node; node = node->next)
        count_uses(node, 1);
    for (fy_node *node = nodes->first; node;) {
        fy_node *fused = NULL;
        for (int i = 0; i < fy_operand_count(node) && !fused; i++) {
            fy_node *producer = is_use(node, i) ? find_producer(node, &node->operands[i]) : NULL;
            if (producer)
                FY_TRY(try_pair(&f, producer, node, &fused));
        }
        node = fused ? fused : node->next;
    }
    return FERRY_OK;
}
