/* Turning one entry of Halide's WGSL into a foreign kernel. Halide writes a few fixed forms, and
 * whatever touches a buffer in any other is refused. */
#ifndef FY_HALIDE_WGSL_H
#define FY_HALIDE_WGSL_H

#include "backends/webgpu/wgsl.h"
#include "runtime.h"

/* ---- wgsl_match.c ---- */

/* For "%.*s". */
#define FY_HL_SPELL(token) (int)(token).length, (token).start

/* What each `$A` to `$Z` of a pattern stood for. */
typedef struct fy_hl_captures {
    fy_wgsl_token tokens['Z' - 'A' + 1];
} fy_hl_captures;

#define FY_HL_CAPTURED(captures, letter) ((captures)->tokens[(letter) - 'A'])

/* If the tokens from `*next` on are the pattern's, moves past them. `$I` and `$V` stand for a word
 * or one lane of it, as in `v[2]`, and other letters for a word; for the same one each time. */
bool fy_hl_match(fy_wgsl_token *next, const char *pattern, fy_hl_captures *captures);
bool fy_hl_same_text(fy_wgsl_token a, fy_wgsl_token b);

/* Fails, quoting the rest of the line. */
ferry_status fy_hl_refuse_wgsl(fy_wgsl_token at, const char *what);

/* ---- wgsl_access.c ---- */

typedef struct fy_hl_wgsl_buffer {
    fy_wgsl_token name, type;
    bool is_atomic;     /* Halide declares it so if any access is narrower than a word */
    bool is_written;    /* these two are found by fy_hl_rewrite_accesses() */
    uint32_t alignment; /* the bytes of its widest access */
} fy_hl_wgsl_buffer;

typedef struct fy_hl_wgsl_bindings {
    int buffer_count;
    fy_hl_wgsl_buffer buffers[FY_HL_MOST_BUFFERS];
    fy_wgsl_token values; /* Halide's uniform block, if there is one */
} fy_hl_wgsl_bindings;

/* Appends `code`, a run of whole declarations, with `ferry_values` for Halide's block, and with
 * `ferry_values.offsetN` bytes added to each access to buffer N. One that is not written is read
 * without atomics, so the text is right only once all the stores have been seen. */
ferry_status fy_hl_rewrite_accesses(fy_hl_wgsl_bindings *bindings, fy_wgsl_token code,
                                    fy_text *text);

/* ---- wgsl.c ---- */

/* The `translate` of fy_hl_api. Every value of the call must have been widened to 4 bytes. */
ferry_status fy_hl_translate_wgsl(void *user, const char *source, const fy_hl_call *call,
                                  fy_hl_recipe *recipe);

#endif
