/* What the tests of the runtime share: the API under test, and buffers that release themselves. */
#ifndef HALIDE_TESTS_IMAGES_H
#define HALIDE_TESTS_IMAGES_H

#include "ferry/halide.h"
#include "pipelines.h"
#include "support/test.h"

extern const pipelines *on_gpu;
extern const struct halide_device_interface_t *gpu;
extern rng dice; /* seeded anew for each test */

/* The body of main(). The first argument names the API, and a second filters the tests. Exits with
 * 77 if the API has no device, unless $FERRY_REQUIRE names it. A test fails if it leaves a buffer
 * on the device, or an error that it did not expect. */
#define RUN_ON_HALIDE_API(argc, argv, tests)                                                       \
    run_on_halide_api(argc, argv, tests, sizeof(tests) / sizeof *(tests))
int run_on_halide_api(int argc, char **argv, const struct CMUnitTest *tests, size_t count);
bool api_is(const char *name);

/* What halide_error() has been given since the last assert_refused(). */
const char *halide_errors(void);
#define assert_done(call) ((call) == 0 ? (void)0 : fail_with("%s: %s", #call, halide_errors()))

/* The call returns `code`, and has reported a message that holds `fragment`. */
#define assert_refused(call, code, fragment) check_refusal(__FILE__, __LINE__, call, code, fragment)
void check_refusal(const char *file, int line, int got, int code, const char *fragment);

ferry_halide_stats runtime_stats(void);

#define U8 ((struct halide_type_t){halide_type_uint, 8, 1})
#define U16 ((struct halide_type_t){halide_type_uint, 16, 1})
#define I16 ((struct halide_type_t){halide_type_int, 16, 1})
#define I32 ((struct halide_type_t){halide_type_int, 32, 1})
#define F32 ((struct halide_type_t){halide_type_float, 32, 1})
#define F64 ((struct halide_type_t){halide_type_float, 64, 1})
enum { MOST_DIMENSIONS = 4 };

/* These buffers live until free_images(), which follows every test. New ones hold random bytes, as
 * do their gaps and some guard bytes at each end, and are dirty on the host. */
halide_buffer_t *strided_image(struct halide_type_t type, int rank, const halide_dimension_t *dim);
halide_buffer_t *row_image(struct halide_type_t type, int width);
halide_buffer_t *image(struct halide_type_t type, int width, int height);
void free_images(void);

/* A copy of a whole image's host memory, with nothing on the device. */
halide_buffer_t *twin(const halide_buffer_t *original);

/* These share their parent's memory on the device too, if it has any. A crop's coordinates start at
 * 0, whatever it was cut from; one of a row ignores `y` and `height`. */
halide_buffer_t *crop(const halide_buffer_t *parent, int x, int width, int y, int height);
halide_buffer_t *sliced(const halide_buffer_t *parent, int dimension, int position);

/* Copies it there, and returns it. */
halide_buffer_t *on_device(halide_buffer_t *buffer);

int64_t element_count(const halide_buffer_t *buffer);

/* The address on the host of the element with this number, and its coordinates. */
uint8_t *element(const halide_buffer_t *buffer, int64_t number, int32_t *coordinates);

/* Copies a whole image to the host if it is dirty on the device, then compares all its memory with
 * that of its twin. The second reads every element from the device, whatever the dirty bits say. */
#define assert_same(got, expected) check_same(__FILE__, __LINE__, got, expected, false)
#define assert_same_on_device(got, expected) check_same(__FILE__, __LINE__, got, expected, true)
void check_same(const char *file, int line, halide_buffer_t *got, const halide_buffer_t *expected,
                bool is_forced);

/* Runs `brighten` on new images, and compares it with the CPU's. */
void check_a_pipeline(void);

#endif
