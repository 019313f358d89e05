// The collectives that only move data. A new one needs its two functions, its
// name in core.h, and an entry point in nccl.c.

#include "comm.h"

Status in_place_or_apart(const void *part, size_t size, const void *whole, size_t whole_size, size_t offset) {
  bool in_place = (uintptr_t)part == (uintptr_t)whole + offset;
  return in_place || !ranges_overlap(part, size, whole, whole_size) ? OK : misuse("the buffers overlap but are not in place");
}

static Status locate_broadcast(Part *part, int rank, int ranks, int device) {
  Request r = part->request;
  TRY(REQUIRE(r.root >= 0 && r.root < ranks, OK));
  TRY(memory_find(&part->dst, r.dst, r.size, device));
  if (rank != r.root) return OK;
  TRY(memory_find(&part->src, r.src, r.size, device));
  return in_place_or_apart(r.src, r.size, r.dst, r.size, 0);
}

static void move_broadcast(const Part parts[], int ranks) {
  Request r = parts[0].request;
  for (int to = 0; to < ranks; to++) {
    link_transfer(parts[to].dst.bytes, parts[r.root].src.bytes, r.size, parts[to].corrupt && to != r.root);
  }
}

const Collective collective_broadcast = {locate_broadcast, move_broadcast, NULL};

static Status locate_all_gather(Part *part, int rank, int ranks, int device) {
  Request r = part->request;
  TRY(memory_find(&part->src, r.src, r.size, device));
  TRY(memory_find(&part->dst, r.dst, r.size * ranks, device));
  return in_place_or_apart(r.src, r.size, r.dst, r.size * ranks, r.size * rank);
}

static void move_all_gather(const Part parts[], int ranks) {
  size_t size = parts[0].request.size;
  for (int to = 0; to < ranks; to++) {
    for (int from = 0; from < ranks; from++) {
      link_transfer(parts[to].dst.bytes + from * size, parts[from].src.bytes, size, parts[to].corrupt && to != from);
    }
  }
}

const Collective collective_all_gather = {locate_all_gather, move_all_gather, NULL};

// deliver is one message of a collective that is made of them. Each buffer is a row of slots of the request's size.
static void deliver(const Part parts[], int from, int src_slot, int to, int dst_slot) {
  size_t size = parts[0].request.size;
  link_transfer(parts[to].dst.bytes + dst_slot * size, parts[from].src.bytes + src_slot * size, size,
                to != from && (parts[to].corrupt || parts[from].corrupt));
}

static Status locate_all_to_all(Part *part, int rank, int ranks, int device) {
  (void)rank;
  Request r = part->request;
  TRY(memory_find(&part->src, r.src, r.size * ranks, device));
  TRY(memory_find(&part->dst, r.dst, r.size * ranks, device));
  return ranges_overlap(r.src, r.size * ranks, r.dst, r.size * ranks) ? misuse("an all-to-all can't be in place") : OK;
}

static void move_all_to_all(const Part parts[], int ranks) {
  for (int to = 0; to < ranks; to++) {
    for (int from = 0; from < ranks; from++) deliver(parts, from, to, to, from);
  }
}

static bool links_all(int from, int to, int root) { return (void)from, (void)to, (void)root, true; }

const Collective collective_all_to_all = {locate_all_to_all, move_all_to_all, links_all};

static Status locate_gather(Part *part, int rank, int ranks, int device) {
  Request r = part->request;
  TRY(REQUIRE(r.root >= 0 && r.root < ranks, OK));
  return rank == r.root ? locate_all_gather(part, rank, ranks, device) : memory_find(&part->src, r.src, r.size, device);
}

static void move_gather(const Part parts[], int ranks) {
  for (int from = 0; from < ranks; from++) deliver(parts, from, 0, parts[0].request.root, from);
}

static bool links_to_root(int from, int to, int root) { return (void)from, to == root; }

const Collective collective_gather = {locate_gather, move_gather, links_to_root};

static Status locate_scatter(Part *part, int rank, int ranks, int device) {
  Request r = part->request;
  TRY(REQUIRE(r.root >= 0 && r.root < ranks, OK));
  TRY(memory_find(&part->dst, r.dst, r.size, device));
  if (rank != r.root) return OK;
  TRY(memory_find(&part->src, r.src, r.size * ranks, device));
  return in_place_or_apart(r.dst, r.size, r.src, r.size * ranks, r.size * rank);
}

static void move_scatter(const Part parts[], int ranks) {
  for (int to = 0; to < ranks; to++) deliver(parts, parts[0].request.root, to, to, 0);
}

static bool links_from_root(int from, int to, int root) { return (void)to, from == root; }

const Collective collective_scatter = {locate_scatter, move_scatter, links_from_root};
