/* Random chains over random views, batches and budgets equal their kernels launched one by one. */
#include "base/math.h"
#include "base/text.h"
#include "support/random_context.h"
#include "support/stages.h"

#include <string.h>

enum { CONTEXTS = 8, CHAINS = 6, MOST_STEPS = 7, MOST_ELEMENTS = 48 * 48 };

/* The arrays of a chain: its parameters, then its temporaries. */
enum { SRC, STATE, DST, PARAMETERS, PEAK = PARAMETERS, MOST_ARRAYS = PEAK + 1 + MOST_STEPS };

typedef enum stage { NEAR_CLAMP, NEAR_WRAP, ADD, BUMP, TURN, COMB, ROLL, TALLY, TOP, STAGES } stage;

static const struct {
    const char *name;
    int inputs;
    bool has_scalar;
} stages[STAGES] = {
    {"near_clamp", 1, true},
    {"near_wrap", 1, true},
    {"add", 2, true},
    {"bump", 0, true},
    {"turn", 1},
    {"comb", 1},
    {"roll", 1, true},
    {"tally", 1},
    {"top", 1},
};

static const char *const names[MOST_ARRAYS] = {"src", "state", "dst", "peak", "t0", "t1",
                                               "t2",  "t3",    "t4",  "t5",   "t6"};

typedef struct step {
    stage stage;
    int inputs[2], output;
    int k; /* negative for the value of `peak` */
} step;

typedef struct chain {
    uint64_t seed;
    int64_t h, w;
    int step_count, array_count;
    step steps[MOST_STEPS];
    bool is_turned[MOST_ARRAYS], is_written[MOST_ARRAYS];
    int32_t expected[PARAMETERS][MOST_ELEMENTS];
} chain;

/* ---- Making a chain ---- */

/* An image that has values, with a bias to the output of the step before. */
static int pick_image(const chain *c, rng *random) {
    int array =
        c->step_count > 0 && random_chance(random, 70) ? c->steps[c->step_count - 1].output : PEAK;
    while (array == PEAK || !c->is_written[array])
        array = (int)random_between(random, 0, c->array_count - 1);
    return array;
}

static int pick_output(chain *c, rng *random, bool is_turned, bool is_last) {
    int array = is_last ? DST : (int)random_between(random, STATE, c->array_count + 3);
    bool fits = array < c->array_count && array != PEAK &&
                (c->is_turned[array] == is_turned || !c->is_written[array]);
    if (!fits)
        array = c->array_count++;
    c->is_turned[array] = is_turned;
    return array;
}

static void add_step(chain *c, rng *random, bool is_last) {
    step s = {(stage)random_between(random, 0, STAGES - 1),
              {pick_image(c, random), pick_image(c, random)}};
    if ((s.stage == BUMP && s.inputs[0] == SRC) || (is_last && (s.stage == BUMP || s.stage == TOP)))
        s.stage = ADD;
    if (c->is_turned[s.inputs[1]] != c->is_turned[s.inputs[0]])
        s.inputs[1] = s.inputs[0];
    bool takes_peak = c->is_written[PEAK] && (s.stage == ADD || s.stage == BUMP);
    s.k = takes_peak ? -1 : (int)random_between(random, 0, 3);
    s.output =
        s.stage == TOP ? PEAK
        : s.stage == BUMP
            ? s.inputs[0]
            : pick_output(c, random, c->is_turned[s.inputs[0]] != (s.stage == TURN), is_last);
    c->is_written[s.output] = true;
    c->steps[c->step_count++] = s;
}

static void make_chain(chain *c, uint64_t seed) {
    rng random = {seed};
    *c = (chain){seed, .array_count = PEAK + 1, .is_written = {[SRC] = true, [STATE] = true}};
    c->h = random_between(&random, 1, 48);
    c->w = random_between(&random, 1, 48);
    for (int64_t left = random_between(&random, 2, MOST_STEPS); left > 0; left--)
        add_step(c, &random, left == 1);
}

static const char *shape_text(const chain *c, int array) {
    return array == PEAK ? "" : c->is_turned[array] ? "[w][h]" : "[h][w]";
}

static void write_chain(const chain *c, fy_text *text) {
    fy_text_print(text, "pipeline p(in i32 src[h][w], inout i32 state[h][w], out i32 dst%s) {\n",
                  shape_text(c, DST));
    for (int array = PARAMETERS; array < c->array_count; array++)
        fy_text_print(text, "    i32 %s%s;\n", names[array], shape_text(c, array));
    for (const step *s = c->steps; s < c->steps + c->step_count; s++) {
        fy_text_print(text, "    %s(", stages[s->stage].name);
        for (int i = 0; i < stages[s->stage].inputs; i++)
            fy_text_print(text, "%s, ", names[s->inputs[i]]);
        fy_text_print(text, "%s", names[s->output]);
        if (s->k < 0)
            fy_text_print(text, ", peak");
        else if (stages[s->stage].has_scalar)
            fy_text_print(text, ", %d", s->k);
        fy_text_print(text, ");\n");
    }
    fy_text_print(text, "}");
}

/* ---- Running it both ways ---- */

#define SHAPE_OF(c, array)                                                                         \
    SHAPE((c)->is_turned[array] ? (c)->w : (c)->h, (c)->is_turned[array] ? (c)->h : (c)->w)

static size_t bytes_of(const chain *c) {
    return (size_t)(c->h * c->w) * sizeof(int32_t);
}

static int32_t *first_values(const chain *c, int array) {
    int32_t *values = host_memory(bytes_of(c));
    random_bytes(&(rng){c->seed * PARAMETERS + (uint64_t)array}, values, bytes_of(c));
    return values;
}

static void launch_step(ferry_kernel *kernel, const step *s, ferry_array *const *arrays) {
    ferry_arg args[4] = {{"b", arrays[s->output]}};
    size_t count = 1;
    for (int i = 0; i < stages[s->stage].inputs; i++)
        args[count++] = (ferry_arg){i == 0 ? "a" : "c", arrays[s->inputs[i]]};
    if (stages[s->stage].has_scalar)
        args[count++] = (ferry_arg){
            "k", .scalar = ferry_int(s->k < 0 ? *(int32_t *)read_back(arrays[PEAK]) : s->k)};
    assert_ok(ferry_launch(kernel, count, args));
}

static void launch_one_by_one(chain *c, ferry_kernel *const *kernels) {
    ferry_array *arrays[MOST_ARRAYS] = {0};
    for (int i = 0; i < c->array_count; i++)
        arrays[i] = i < PARAMETERS ? wrap(first_values(c, i), FERRY_I32, SHAPE_OF(c, i))
                    : i == PEAK    ? zeros(FERRY_I32, 0, NULL)
                                   : zeros(FERRY_I32, SHAPE_OF(c, i));
    for (int i = 0; i < c->step_count; i++)
        launch_step(kernels[c->steps[i].stage], &c->steps[i], arrays);
    for (int i = 0; i < PARAMETERS; i++)
        memcpy(c->expected[i], read_back(arrays[i]), bytes_of(c));
}

/* A random view, and a copy of all its parent's bytes as they should end. */
typedef struct scattered {
    ferry_array *array;
    char *parent, *expected;
    int64_t size;
} scattered;

static scattered scatter(const chain *c, int array, rng *random) {
    scattered made = {0};
    fy_view view = random_view_of_shape(random, sizeof(int32_t), SHAPE_OF(c, array), &made.size);
    made.parent = host_memory((size_t)made.size);
    made.expected = host_memory((size_t)made.size);
    const int32_t *values = first_values(c, array);
    for (int64_t i = 0; i < c->h * c->w; i++) {
        memcpy(made.parent + element_address(&view, i), &values[i], sizeof *values);
        memcpy(made.expected + element_address(&view, i), &c->expected[array][i], sizeof *values);
    }
    view.start += (int64_t)made.parent;
    made.array = keep(wrap_view(&view, FERRY_I32));
    return made;
}

static void check_chain(const chain *c, rng *random) {
    fy_text text = {0};
    write_chain(c, &text);
    scattered views[PARAMETERS];
    ferry_arg args[PARAMETERS];
    for (int i = 0; i < PARAMETERS; i++) {
        views[i] = scatter(c, i, random);
        args[i] =
            (ferry_arg){names[i], views[i].array, .fetch = i != SRC && random_chance(random, 30)};
    }
    ferry_status status = ferry_launch(compile_with_stages(text.data, NULL), PARAMETERS, args);
    for (int i = 0; i < PARAMETERS; i++) {
        status = status ? status : ferry_read(views[i].array);
        if (status || memcmp(views[i].parent, views[i].expected, (size_t)views[i].size) != 0)
            fail_with("seed %d, %d by %d, '%s': %s\n%s", (int)c->seed, (int)c->h, (int)c->w,
                      names[i], status ? ferry_message() : "wrong values", text.data);
    }
    fy_text_free(&text);
}

TEST(random_chains_equal_their_kernels_one_by_one) {
    static chain chains[CONTEXTS * CHAINS];
    ferry_kernel *kernels[STAGES];
    for (int i = 0; i < STAGES; i++)
        kernels[i] = compile_with_stages("", stages[i].name);
    for (int i = 0; i < FY_COUNT_OF(chains); i++) {
        make_chain(&chains[i], (uint64_t)i);
        launch_one_by_one(&chains[i], kernels);
    }
    for (int i = 0; i < FY_COUNT_OF(chains); i++) {
        rng random = {~(uint64_t)i};
        if (i % CHAINS == 0)
            begin_random_context(&random);
        check_chain(&chains[i], &random);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_chains_equal_their_kernels_one_by_one),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
