/* Device memory that the application uses too.
 *
 * Each buffer of the application's has a lender: a storage of the same size, which takes no host
 * memory until it is read, and whose one tile is that buffer. Wraps borrow parts of the lender, so
 * they are coherent like any others. These calls need the turn at the cache. */
#ifndef FY_ARRAY_NATIVE_H
#define FY_ARRAY_NATIVE_H

#include "array/cache.h"

/* `view` starts at the element's offset from the handle, and is moved into the lender. */
ferry_status fy_native_wrap(fy_cache *cache, const ferry_native_buffer *buffer, fy_view *view,
                            const ferry_wrap_options *options, fy_storage **storage);

/* Brings a view of a borrower up to date in the application's buffer. Others need nothing. */
ferry_status fy_native_deliver(fy_cache *cache, const fy_storage *storage, const fy_view *view);

/* The last delivery to a borrower's buffer, which it waits for. */
ferry_status fy_native_give_back(fy_cache *cache, fy_storage *storage);

/* Announces the application's use of a non-empty view, and anchors the tile that holds it. */
ferry_status fy_native_share(fy_cache *cache, const ferry_array *array, ferry_role role,
                             fy_buffer **buffer, fy_view *placed);

#endif
