// The collectives that combine the ranks' numbers.

#include "comm.h"

// locate takes an input that holds `shares` results, of which this rank gets the one at `own`, or NONE.
static Status locate(Part *part, int device, int shares, int own) {
  Request r = part->request;
  TRY(REQUIRE(r.op != UNKNOWN_OP, OK));
  if (((uintptr_t)r.src | (own == NONE ? 0 : (uintptr_t)r.dst)) % type_size(r.type)) return misuse("an array is misaligned");
  if (own == NONE) return memory_find(&part->src, r.src, r.size * shares, device);
  TRY(memory_find(&part->dst, r.dst, r.size, device));
  TRY(memory_find(&part->src, r.src, r.size * shares, device));
  return in_place_or_apart(r.dst, r.size, r.src, r.size * shares, r.size * own);
}

// take_share scales a term of an average. For an 8-bit float, NCCL first rounds 1/ranks to that type.
static void take_share(char *term, size_t size, Type type, int ranks) {
  if (type_size(type) > 1) {
    numbers_divide(term, term, size, type, ranks);
    return;
  }
  char factor;
  number_store(&factor, type, 1.0 / ranks);
  for (size_t at = 0; at < size; at++) numbers_combine(term + at, term + at, &factor, 1, type, PRODUCT);
}

// reduce returns the result for the inputs at offset, for the caller to free. As
// NCCL does, it averages floats by scaling each term, and integers by dividing the sum.
static char *reduce(const Part parts[], int ranks, size_t offset) {
  Request r = parts[0].request;
  char *result = zeroed(r.size), *term = zeroed(r.size);
  for (int rank = 0; rank < ranks; rank++) {
    char *into = rank == 0 ? result : term;
    memcpy(into, parts[rank].src.bytes + offset, r.size);
    if (r.op == AVERAGE && type_is_float(r.type)) take_share(into, r.size, r.type, ranks);
    if (rank > 0) numbers_combine(result, result, term, r.size, r.type, r.op == AVERAGE ? SUM : r.op);
  }
  if (r.op == AVERAGE && !type_is_float(r.type)) numbers_divide(result, result, r.size, r.type, ranks);
  free(term);
  return result;
}

static Status locate_reduce(Part *part, int rank, int ranks, int device) {
  Request r = part->request;
  return REQUIRE(r.root >= 0 && r.root < ranks, locate(part, device, 1, rank == r.root ? 0 : NONE));
}

static void move_reduce(const Part parts[], int ranks) {
  Request r = parts[0].request;
  bool corrupt = false; // every rank's numbers pass on to the root
  for (int rank = 0; rank < ranks; rank++) corrupt |= parts[rank].corrupt;
  char *result = reduce(parts, ranks, 0);
  link_transfer(parts[r.root].dst.bytes, result, r.size, corrupt);
  free(result);
}

const Collective collective_reduce = {locate_reduce, move_reduce, NULL};

static Status locate_all_reduce(Part *part, int rank, int ranks, int device) {
  (void)rank, (void)ranks;
  return locate(part, device, 1, 0);
}

static void move_all_reduce(const Part parts[], int ranks) {
  char *result = reduce(parts, ranks, 0);
  for (int to = 0; to < ranks; to++) link_transfer(parts[to].dst.bytes, result, parts[to].request.size, parts[to].corrupt);
  free(result);
}

const Collective collective_all_reduce = {locate_all_reduce, move_all_reduce, NULL};

static Status locate_reduce_scatter(Part *part, int rank, int ranks, int device) { return locate(part, device, ranks, rank); }

static void move_reduce_scatter(const Part parts[], int ranks) {
  size_t size = parts[0].request.size;
  for (int to = 0; to < ranks; to++) {
    char *result = reduce(parts, ranks, to * size);
    link_transfer(parts[to].dst.bytes, result, size, parts[to].corrupt);
    free(result);
  }
}

const Collective collective_reduce_scatter = {locate_reduce_scatter, move_reduce_scatter, NULL};
