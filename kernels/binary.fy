// Binary morphology, with the rules of SciPy's ndimage. Whatever is not 0 is true.
//
// The elements along one axis are packed 32 to a word, so a step costs little whatever the
// structure, and no structure needs code of its own.

// True where `structure`, with its centre moved by `origin`, covers only true elements. It is
// applied `iterations` times, or with 0, until nothing changes.
pipeline binary_erosion(in T src[n...], in bool structure[size...], out U dst[n...] = bool,
                        i64 iterations = 1, bool border_value = false, i32 origin... = 0) {
    repeated(src, structure, src, dst, border_value, false, false, false, false, iterations,
             origin...);
}

// The union of copies of `structure`, one at each true element. The rest is as for binary_erosion.
pipeline binary_dilation(in T src[n...], in bool structure[size...], out U dst[n...] = bool,
                         i64 iterations = 1, bool border_value = false, i32 origin... = 0) {
    repeated(src, structure, src, dst, border_value, true, false, false, false, iterations,
             origin...);
}

// One erosion or dilation, and with `undoes`, then one of the other. Only the elements where `mask`
// is true change, if it `has_mask`. `is_box` promises a structure that is all true, and no mask.
pipeline once(in T src[n...], in bool structure[size...], in M mask[n...], out U dst[n...],
              bool beyond, bool dilates, bool undoes, bool has_mask, bool is_box, i32 origin... =
                  0) {
    i32 axis = packed_axis(n...);
    u32 bits[words_of(n, n.axis == axis)...], allowed[words_of(n, n.axis == axis)...];
    pack(src, bits, beyond, axis);
    if (has_mask) {
        pack(mask, allowed, false, axis);
        from_bits(bits, structure, allowed, dst, origin..., beyond, dilates, undoes, true, false,
                  axis);
    } else {
        from_bits(bits, structure, bits, dst, origin..., beyond, dilates, undoes, false, is_box,
                  axis);
    }
}

pipeline from_bits(in u32 bits[words...], in bool structure[size...], in u32 allowed[words...],
                   out U dst[n...], i32 origin..., bool beyond, bool dilates, bool undoes,
                   bool has_mask, bool is_box, i32 axis) {
    u32 next[words...], last[words...];
    i64 count = on_axis(axis, n...);
    whole_step(bits, structure, allowed, next, origin..., beyond, dilates, count, has_mask, is_box,
               axis);
    if (undoes) {
        whole_step(next, structure, allowed, last, origin..., beyond, !dilates, count, has_mask,
                   is_box, axis);
        unpack(last, dst, axis);
    } else {
        unpack(next, dst, axis);
    }
}

// As once(), with each step made `iterations` times, or if that is below 1, until nothing changes.
pipeline repeated(in T src[n...], in bool structure[size...], in M mask[n...], out U dst[n...],
                  bool beyond, bool dilates, bool undoes, bool has_mask, bool is_box,
                  i64 iterations, i32 origin... = 0) {
    i32 axis = packed_axis(n...);
    u32 bits[words_of(n, n.axis == axis)...], next[words_of(n, n.axis == axis)...];
    u32 allowed[words_of(n, n.axis == axis)...];
    i64 count = on_axis(axis, n...);
    bool has_changed;
    pack(src, bits, beyond, axis);
    if (has_mask)
        pack(mask, allowed, false, axis);
    else
        subtract(bits, bits, allowed); // no step reads it, but it must have been written
    for (half < 1 + undoes) {
        for (round < (iterations < 1 ? INT64_MAX : iterations)) {
            whole_step(bits, structure, allowed, next, origin..., beyond, dilates != (half == 1),
                       count, has_mask, is_box, axis);
            swap(bits, next);
            if (round % ROUNDS_PER_TEST == ROUNDS_PER_TEST - 1) {
                compare(bits, next, has_changed);
                if (!has_changed)
                    break;
            }
        }
    }
    unpack(bits, dst, axis);
}

const i32 ROUNDS_PER_TEST = 16;

// True where `hits` covers only true elements, and `misses` only false ones.
pipeline hit_or_miss(in T src[n...], in bool hits[size...], in bool misses[other...],
                     out U dst[n...], i32 origin... = 0, i32 other_origin... = 0) {
    i32 axis = packed_axis(n...);
    u32 bits[words_of(n, n.axis == axis)...], hit[words_of(n, n.axis == axis)...];
    u32 spoilt[words_of(n, n.axis == axis)...], both[words_of(n, n.axis == axis)...];
    i64 count = on_axis(axis, n...);
    pack(src, bits, false, axis);
    step(bits, hits, bits, hit, origin..., false, false, false, ALL, count, false, axis);
    step(bits, misses, bits, spoilt, other_origin..., false, true, false, ALL, count, false, axis);
    subtract(hit, spoilt, both);
    unpack(both, dst, axis);
}

// ---- Words ----

// The last axis but one, if that nearly fills a word. Then neighbours along a row take the same bit
// of neighbouring words.
i32 packed_axis(i64 n...) {
    return on_axis(n.rank - 2, n...) >= 24 ? n.rank - 2 : n.rank - 1;
}

// One of the values, by its axis, or 0 if there is none.
i64 on_axis(i32 axis) {
    return 0;
}

i64 on_axis(i32 axis, i64 first, i64 rest...) {
    return axis == 0 ? first : on_axis(axis - 1, rest...);
}

i64 words_of(i64 extent, bool is_packed) {
    return is_packed ? (extent + 31) / 32 : extent;
}

u32 all_bits(bool value) {
    return value ? ~0u : 0u;
}

// The bits of a word that stand for elements, of which the axis has `count`.
u32 used_bits(i64 word, i64 count) {
    return count - 32 * word >= 32 ? ~0u : (1u << (i32)(count - 32 * word)) - 1;
}

// The bits after the end of the axis have the value `beyond`, here and after every step.
kernel pack(in T src[n...] fill(beyond), out u32 bits[words...], bool beyond, const i32 axis)
for (i < words...) {
    u32 word = 0;
    for (i32 k = 0; k < 32; k++)
        word |= (u32)(src[i.axis == axis ? 32 * i + k : i...] != 0) << k;
    bits[i...] = word;
}

kernel unpack(in u32 bits[words...], out U dst[n...], const i32 axis) for (i < n...) {
    i32 bit = on_axis(axis, i...) & 31;
    dst[i...] = (bool)(bits[i.axis == axis ? i / 32 : i...] >> bit & 1);
}

kernel compare(in u32 bits[words...], in u32 others[words...], reduce(max) bool differs)
for (i < words...) {
    differs = max(differs, bits[i...] != others[i...]);
}

kernel subtract(in u32 bits[words...], in u32 others[words...], out u32 dst[words...])
for (i < words...) {
    dst[i...] = bits[i...] & ~others[i...];
}

// ---- Steps ----

const i32 ALL = -1;

// A box of more elements than this goes one axis at a time.
const i32 LARGEST_JOINT = 50;

pipeline whole_step(in u32 bits[words...], in bool structure[size...], in u32 allowed[words...],
                    out u32 dst[words...], i32 origin..., bool beyond, bool dilates, i64 count,
                    bool has_mask, bool is_box, i32 axis) {
    u32 lines...[words...];
    if (is_box & size.product > LARGEST_JOINT) {
        line_step(bits -> lines -> dst, structure, origin, beyond, dilates, words.axis, count,
                  axis)...;
    } else {
        step(bits, structure, allowed, dst, origin..., beyond, dilates, dilates, ALL, count,
             has_mask, axis);
    }
}

pipeline line_step(in u32 bits[words...], out u32 dst[words...], in bool structure[size...],
                   i32 origin, bool beyond, bool dilates, i32 only, i64 count, i32 axis) {
    step(bits, structure, bits, dst, (size.axis == only ? origin : 0)..., beyond, dilates, dilates,
         only, count, false, axis);
}

// Whether all the elements under the structure are true, or with `seeks_any`, whether any is.
// Unless `only` is ALL, it takes just a line of the structure along that axis.
kernel step(in u32 bits[words...] fill(all_bits(beyond)), in bool structure[size...],
            in u32 allowed[words...], out u32 dst[words...], i32 origin..., bool beyond,
            bool seeks_any, bool reverses, i32 only, i64 count, const bool has_mask, const i32 axis)
for (i < words...) {
    i32 length... = only == ALL | only == size.axis ? size : 1;
    u32 flip = all_bits(seeks_any), word = ~0u;
    for (i32 k... = 0; k < length; k++) {
        if (structure[k...]) {
            i32 offset... = (reverses ? -1 : 1) * (k - length / 2 - origin);
            i32 bit = on_axis(axis, offset...) & 31;
            i64 at... = i + (i.axis == axis ? offset >> 5 : offset);
            u32 moved = bits[at...];
            if (bit != 0)
                moved = moved >> bit | bits[at + (at.axis == axis)...] << (32 - bit);
            word &= moved ^ flip;
        }
    }
    u32 changing = has_mask ? allowed[i...] : used_bits(on_axis(axis, i...), count);
    dst[i...] = (word ^ flip) & changing | bits[i...] & ~changing;
}
