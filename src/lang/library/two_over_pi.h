/* The bits of 2 / pi, for reducing angles of any size by Payne and Hanek's method: bits that would
 * only add whole turns to the product are skipped. */
#ifndef FY_LANG_LIBRARY_TWO_OVER_PI_H
#define FY_LANG_LIBRARY_TWO_OVER_PI_H

/* floor(2^1216 * 2 / pi), from the top, so that the first two words lie before the point. */
static const u32 two_over_pi[40] = {
    0x00000000u, 0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u,
    0x3c439041u, 0xfe5163abu, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u, 0x06492eeau, 0x09d1921cu,
    0xfe1deb1cu, 0xb129a73eu, 0xe88235f5u, 0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u, 0x3991d639u,
    0x835339f4u, 0x9c845f8bu, 0xbdf9283bu, 0x1ff897ffu, 0xde05980fu, 0xef2f118bu, 0x5a0a6d1fu,
    0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du, 0x7527bac7u, 0xebe5f17bu, 0x3d0739f7u,
    0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u, 0xfc7b6babu};

/* The 32 bits from the one that is worth 2^-place. */
static inline u32 two_over_pi_from(i32 place) {
    i32 word = (place + 63) >> 5;
    i32 shift = (place + 63) & 31;
    return two_over_pi[word] << shift | two_over_pi[word + 1] >> 1 >> (31 - shift);
}

#endif
