/* Finding and calling cuFFT, which a stand-in plays. */
#include "base/math.h"
#include "ferry/standard.h"
#include "machine.h"

#include <string.h>

static ferry_context *open_card(int driver) {
    give_cuda((stand_in_driver){driver, {{90, false, 8 * FY_GIB, 8 * FY_GIB}}});
    give_nvrtc("12.4", NULL);
    return open_device("cuda", 0);
}

/* From 5 rows of `width` to 5 of `kept`. */
static ferry_status transform(ferry_context *context, const char *name, ferry_type from, int width,
                              ferry_type to, int kept) {
    ferry_source source;
    ferry_kernel *kernel = NULL;
    ferry_arg args[] = {{"src"}, {"dst"}};
    assert_ok(ferry_standard_source(name, &source));
    assert_ok(ferry_compile_source(context, &source, &kernel));
    assert_ok(ferry_allocate(context, &(ferry_layout){from, 2, {5, width}}, &args[0].array));
    assert_ok(ferry_allocate(context, &(ferry_layout){to, 2, {5, kept}}, &args[1].array));
    ferry_status status = ferry_launch_with(kernel, 2, args, &(ferry_job_options){.blocks = true});
    ferry_release_kernel(kernel);
    ferry_release(args[0].array);
    ferry_release(args[1].array);
    return status;
}

TEST(each_kind_of_transform_has_its_call) {
    static const struct {
        const char *name;
        ferry_type from, to;
        int width, kept;
        const char *call;
    } kinds[] = {
        {"fft", FERRY_C64, FERRY_C64, 8, 8, "C2C, 5 of 8, -1"},
        {"ifft", FERRY_C64, FERRY_C64, 8, 8, "C2C, 5 of 8, 1"},
        {"ifftn", FERRY_C128, FERRY_C128, 8, 8, "Z2Z, 1 of 5 8, 1"},
        {"rfft", FERRY_F32, FERRY_C64, 9, 5, "R2C, 5 of 9, 0"},
        {"rfftn", FERRY_F64, FERRY_C128, 8, 5, "D2Z, 1 of 5 8, 0"},
        {"irfftn", FERRY_C64, FERRY_F32, 5, 8, "C2R, 1 of 5 8, 0"},
        {"irfft", FERRY_C128, FERRY_F64, 5, 8, "Z2D, 5 of 8, 0"},
    };
    stand_in_transformer *cufft = give_cufft("libcufft.so.12");
    ferry_context *context = open_card(13000);
    assert_int_equal(loads_of("libcufft.so.12"), 0);
    for (int i = 0; i < FY_COUNT_OF(kinds); i++) {
        assert_ok(transform(context, kinds[i].name, kinds[i].from, kinds[i].width, kinds[i].to,
                            kinds[i].kept));
        assert_string_equal(cufft->last_run, kinds[i].call);
    }
    assert_int_equal(cufft->plans, FY_COUNT_OF(kinds) - 1);
    assert_ok(ferry_close(context));
    assert_int_equal(cufft->plans, 0);
}

typedef struct setup {
    const char *name, *library;
    int driver;
    bool refuses_card, is_used;
} setup;

static setup setups[] = {
    {"a_driver_for_13_takes_that_of_12", "libcufft.so.11", 13000, false, true},
    {"a_driver_for_12_cannot_take_that_of_13", "libcufft.so.12", 12080, false, false},
    {"one_that_refuses_the_card_is_not_used", "libcufft.so.12", 13000, true, false},
    {"it_is_found_beside_the_compiler", "/12.4/libcufft.so.11", 12040, false, true},
    {"it_is_found_in_its_own_wheel", "/12.4/../../cufft/lib/libcufft.so.11", 12040, false, true},
    {"it_is_found_in_a_toolkit", "/usr/local/cuda/lib64/libcufft.so.12", 13000, false, true},
};

static void check_setup(void **state) {
    const setup *given = *state;
    stand_in_transformer *cufft = give_cufft(given->library);
    cufft->refuses_card = given->refuses_card;
    ferry_context *context = open_card(given->driver);
    assert_ok(transform(context, "fft", FERRY_C64, 8, FERRY_C64, 8));
    assert_int_equal(*cufft->last_run != 0, given->is_used);
    assert_ok(ferry_close(context));
    assert_int_equal(cufft->plans, 0);
}

TEST(a_failure_says_how_to_do_without_it) {
    stand_in_transformer *cufft = give_cufft("libcufft.so.12");
    cufft->run_error = 6;
    ferry_context *context = open_card(13000);
    require(transform(context, "fft", FERRY_C64, 8, FERRY_C64, 8) != FERRY_OK);
    require(strstr(ferry_message(), "(error 6); FERRY_DISABLE=cufft"));
    ferry_close(context);
    assert_int_equal(cufft->plans, 0);
}

int main(void) {
    struct CMUnitTest tests[FY_COUNT_OF(setups) + 2] = {
        [FY_COUNT_OF(setups)] = cmocka_unit_test(each_kind_of_transform_has_its_call),
        cmocka_unit_test(a_failure_says_how_to_do_without_it),
    };
    for (int i = 0; i < FY_COUNT_OF(setups); i++)
        tests[i] = ROW_TEST(check_setup, setups[i]);
    return run_on_new_machines(tests, FY_COUNT_OF(tests));
}
