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
        unpack(last, dst, beyond, axis);
    } else {
        unpack(next, dst, beyond, axis);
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
    unpack(bits, dst, beyond, axis);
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
    step(bits, hits, hit, origin..., false, false, ALL, count, axis);
    step(bits, misses, spoilt, other_origin..., true, false, ALL, count, axis);
    subtract(hit, spoilt, both);
    unpack(both, dst, false, axis);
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

// A bit is set where its element differs from `beyond`, so all that lies outside the array is 0.
kernel pack(in T src[n...] zero, out u32 bits[words...], bool beyond, const i32 axis)
for (i < words...) {
    u32 word = 0;
    for (i32 k = 0; k < 32; k++)
        word |= (u32)(src[i.axis == axis ? 32 * i + k : i...] != 0) << k;
    bits[i...] = word ^ all_bits(beyond) & used_bits(on_axis(axis, i...), on_axis(axis, n...));
}

kernel unpack(in u32 bits[words...], out U dst[n...], bool beyond, const i32 axis) for (i < n...) {
    i32 bit = on_axis(axis, i...) & 31;
    dst[i...] = (bits[i.axis == axis ? i / 32 : i...] >> bit & 1) != beyond;
}

kernel compare(in u32 bits[words...], in u32 others[words...], reduce(max) bool differs)
for (i < words...) {
    differs = max(differs, bits[i...] != others[i...]);
}

kernel subtract(in u32 bits[words...], in u32 others[words...], out u32 dst[words...])
for (i < words...) {
    dst[i...] = bits[i...] & ~others[i...];
}

kernel choose(in u32 choices[words...], in u32 set[words...], in u32 others[words...],
              out u32 dst[words...])
for (i < words...) {
    dst[i...] = set[i...] & choices[i...] | others[i...] & ~choices[i...];
}

// ---- Steps ----

const i32 ALL = -1;

// A box of more elements than this goes one axis at a time.
const i32 LARGEST_JOINT = 50;

pipeline whole_step(in u32 bits[words...], in bool structure[size...], in u32 allowed[words...],
                    out u32 dst[words...], i32 origin..., bool beyond, bool dilates, i64 count,
                    bool has_mask, bool is_box, i32 axis) {
    u32 lines...[words...];
    u32 unmasked[words...];
    if (has_mask) {
        step(bits, structure, unmasked, origin..., dilates != beyond, dilates, ALL, count, axis);
        choose(allowed, unmasked, bits, dst);
    } else if (is_box & size.product > LARGEST_JOINT) {
        line_step(bits -> lines -> dst, structure, origin, beyond, dilates, words.axis, count,
                  axis)...;
    } else {
        step(bits, structure, dst, origin..., dilates != beyond, dilates, ALL, count, axis);
    }
}

pipeline line_step(in u32 bits[words...], out u32 dst[words...], in bool structure[size...],
                   i32 origin, bool beyond, bool dilates, i32 only, i64 count, i32 axis) {
    step(bits, structure, dst, (size.axis == only ? origin : 0)..., dilates != beyond, dilates,
         only, count, axis);
}

// Whether all the bits under the structure are set, or with `seeks_any`, whether any is. Unless
// `only` is ALL, it takes just a line of the structure along that axis.
kernel step(in u32 bits[words...] zero, in bool structure[size...], out u32 dst[words...],
            i32 origin..., bool seeks_any, bool reverses, i32 only, i64 count, const i32 axis)
for (i < words...) {
    i32 length... = only == ALL | only == size.axis ? size : 1;
    u32 flip = all_bits(seeks_any), word = ~0u;
    for (i32 k... = 0; k < length; k++) {
        if (structure[k...]) {
            i32 offset... = (reverses ? -1 : 1) * (k - length / 2 - origin);
            i32 bit = on_axis(axis, offset...) & 31;
            u32 low = bits[i + (i.axis == axis ? offset >> 5 : offset)...];
            u32 high = bits[i + (i.axis == axis ? (offset + 31) >> 5 : offset)...];
            word &= (low >> bit | high << (32 - bit & 31)) ^ flip;
        }
    }
    dst[i...] = (word ^ flip) & used_bits(on_axis(axis, i...), count);
}
