/* Ordinary kernels, each beside the same loop in C with OpenMP. */
#ifndef BENCH_CPU_CASES_H
#define BENCH_CPU_CASES_H

#include "ferry/ferry.h"

enum { MOST_OPERANDS = 4, SIDE = -1 /* in a shape, the side that the case is run at */ };

typedef struct operand {
    const char *name;
    ferry_type type;
    int rank;
    int64_t shape[3];
} operand;

/* The arrays are dense. Floats in the inputs lie between 1 and 2. */
typedef struct loop_call {
    void *out;
    const void *in[MOST_OPERANDS - 1];
    int64_t side;
    int threads;
} loop_call;

typedef struct loop_case {
    const char *name, *source;
    void (*loop)(loop_call call);
    int64_t side;
    int64_t dimensions;              /* the work grows with this power of the side */
    operand operands[MOST_OPERANDS]; /* the output first */
    float tolerance;                 /* of an f32, as a share of 1 plus its size */
} loop_case;

extern const loop_case loop_cases[];
extern const int loop_case_count;

#endif
