
// These helpers follow the kernels that reduce along axes.

const i32 UNSET = INT32_MIN;

bool is_axis(i32 axis, i32 rank) {
    return axis == UNSET | axis >= -rank & axis < rank;
}

bool is_nan(T value) {
    return is_float(value) && value != value;
}

i32 as_bits() {
    return 0;
}

i32 as_bits(bool first, bool rest...) {
    return first | as_bits(rest...) << 1;
}

bool reduces(i32 at, i32 rank, i32 axis, bool along...) {
    return axis == at | axis == at - rank | as_bits(along...) >> at & 1 |
           axis == UNSET & as_bits(along...) == 0;
}
