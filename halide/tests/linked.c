/* An application that knows nothing of Ferry, for links.sh. It says whose runtime it got, and with
 * an argument runs an OpenCL pipeline on crops at each offset. */
#include <HalideRuntimeCuda.h>
#include <HalideRuntimeOpenCL.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Weak, since asking for it would itself draw Ferry's runtime from an archive. */
__attribute__((weak)) bool ferry_halide_is_live(const struct halide_device_interface_t *interface);

int brighten_opencl(halide_buffer_t *input, halide_buffer_t *output);

enum { LAST_OFFSET = 129, WIDTH = 16, PARENT_WIDTH = 256 };

static const char *owner(const struct halide_device_interface_t *interface) {
    return ferry_halide_is_live && ferry_halide_is_live(interface) ? "ferry" : "stock";
}

static void print_error(void *user, const char *message) {
    (void)user;
    puts(message);
}

static bool is_right_at(int offset) {
    uint8_t bytes[2][PARENT_WIDTH];
    halide_dimension_t whole_dim[] = {{0, PARENT_WIDTH, 1}, {0, 1, PARENT_WIDTH}};
    halide_dimension_t part_dim[] = {{offset, WIDTH, 1}, {0, 1, PARENT_WIDTH}};
    halide_buffer_t whole[2], part[2];
    bool is_right = true;
    for (int i = 0; i < 2; i++) {
        for (int x = 0; x < PARENT_WIDTH; x++)
            bytes[i][x] = (uint8_t)x;
        part[i] = (halide_buffer_t){.type = {halide_type_uint, 8, 1}, .dimensions = 2};
        whole[i] = part[i];
        whole[i].host = bytes[i], whole[i].dim = whole_dim;
        part[i].host = bytes[i] + offset, part[i].dim = part_dim;
        whole[i].flags = halide_buffer_flag_host_dirty;
        is_right = is_right &&
                   !halide_copy_to_device(NULL, &whole[i], halide_opencl_device_interface()) &&
                   !halide_device_crop(NULL, &whole[i], &part[i]);
    }
    whole[1].flags = halide_buffer_flag_device_dirty;
    is_right =
        is_right && !brighten_opencl(&part[0], &part[1]) && !halide_copy_to_host(NULL, &whole[1]);
    for (int x = 0; x < PARENT_WIDTH; x++)
        is_right &= bytes[1][x] == (uint8_t)(x >= offset && x < offset + WIDTH ? x * 3 + 1 : x);
    for (int i = 0; i < 2; i++) {
        halide_device_release_crop(NULL, &part[i]);
        halide_device_free(NULL, &whole[i]);
    }
    return is_right;
}

int main(int argc, char **argv) {
    (void)argv;
    halide_set_error_handler(print_error);
    printf("opencl: %s\n", owner(halide_opencl_device_interface()));
#ifdef FY_HAS_CUDA
    printf("cuda: %s\n", owner(halide_cuda_device_interface()));
#endif
    /* The setter and the getter must be of one runtime. */
    halide_opencl_set_build_options("-DLINKED");
    if (strcmp(halide_opencl_get_build_options(NULL), "-DLINKED") != 0) {
        puts("the build options were lost");
        return EXIT_FAILURE;
    }
    for (int offset = 0; argc > 1 && offset <= LAST_OFFSET; offset++)
        if (!is_right_at(offset)) {
            printf("failed at offset %d\n", offset);
            return EXIT_FAILURE;
        }
    return EXIT_SUCCESS;
}
