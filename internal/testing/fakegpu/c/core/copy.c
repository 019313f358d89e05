// Queued copies and fills.

#include "internal.h"

enum { DST, SRC };

typedef struct {
  Work work;
  size_t size;
} Copy;

typedef struct {
  Work work;
  size_t width, height, dst_pitch, src_pitch;
} Rows;

typedef struct {
  Work work;
  size_t size;
  int value;
} Fill;

// link_transfer damages the last element by a high bit, whatever its type.
void link_transfer(char *dst, const char *src, size_t size, bool corrupt) {
  memmove(dst, src, size);
  if (corrupt && size > 0) dst[size - 1] ^= 0x40;
}

static bool run_copy(Work *work) {
  Copy *copy = (Copy *)work;
  link_transfer(work->spans[DST].bytes, work->spans[SRC].bytes, copy->size, work->corrupt);
  return true;
}

Status copy_queue(void *dst, int to, const void *src, int from, size_t size, void *stream) {
  TRY(object_own(stream, "stream"));
  call_joins(to, from);
  Copy copy = {{.run = run_copy}, size};
  TRY(memory_find(&copy.work.spans[DST], dst, size, to));
  TRY(memory_find(&copy.work.spans[SRC], src, size, from));
  if (ranges_overlap(dst, size, src, size)) return misuse("the ranges overlap");
  stream_push(stream, memcpy(zeroed(sizeof copy), &copy, sizeof copy));
  return OK;
}

static bool run_rows(Work *work) {
  Rows *rows = (Rows *)work;
  for (size_t row = 0; row < rows->height; row++) {
    link_transfer(work->spans[DST].bytes + row * rows->dst_pitch, work->spans[SRC].bytes + row * rows->src_pitch, rows->width,
                  work->corrupt && row == rows->height - 1);
  }
  return true;
}

Status rows_queue(Side dst, Side src, size_t width, size_t height, void *stream) {
  TRY(object_own(stream, "stream"));
  TRY(REQUIRE(width > 0 && height > 0 && (dst.device != HOST || src.device != HOST), OK));
  if (dst.pitch > INT32_MAX || src.pitch > INT32_MAX) return misuse("a pitch is beyond the device's greatest");
  Rows rows = {{.run = run_rows}, width, height, dst.pitch, src.pitch};
  TRY(memory_find_rows(&rows.work.spans[DST], dst, width, height));
  TRY(memory_find_rows(&rows.work.spans[SRC], src, width, height));
  stream_push(stream, memcpy(zeroed(sizeof rows), &rows, sizeof rows));
  return OK;
}

static bool run_fill(Work *work) {
  Fill *fill = (Fill *)work;
  memset(work->spans[DST].bytes, fill->value, fill->size);
  return true;
}

Status fill_queue(void *dst, int value, size_t size, void *stream) {
  TRY(object_own(stream, "stream"));
  Fill fill = {{.run = run_fill}, size, value};
  TRY(memory_find(&fill.work.spans[DST], dst, size, device_current()));
  stream_push(stream, memcpy(zeroed(sizeof fill), &fill, sizeof fill));
  return OK;
}
