// Graphs: kernels and NCCL's calls that a stream recorded instead of running them.

#include <pthread.h>

#include "module.h"
#include "partition.h"

// Node is a kernel, or else a group.
typedef struct Node {
  Module *module;
  Work *kernel;
  const Partition *partition; // of the stream that captured it
  const Part *group;
  struct Node *next;
} Node;

struct Capture {
  pthread_t thread;
  const Partition *partition;
  Node *first, *last;
};

// Graph is also an executable, which shares the nodes and outlives the graph.
typedef struct {
  Object object;
  Node *nodes;
} Graph;

Status capture_begin(void *stream) {
  TRY(object_own(stream, "stream"));
  if (*stream_capture(stream)) return misuse("the stream is capturing");
  Capture *capture = zeroed(sizeof *capture);
  capture->thread = pthread_self();
  capture->partition = partition_of(stream);
  return ANSWER(stream_capture(stream), capture);
}

static void append(Capture *capture, Node node) {
  Node *kept = memcpy(zeroed(sizeof node), &node, sizeof node);
  *(capture->first ? &capture->last->next : &capture->first) = kept;
  capture->last = kept;
}

Status capture_add(Capture *capture, Module *module, Work *kernel) {
  append(capture, (Node){.module = module, .kernel = kernel, .partition = capture->partition});
  return OK;
}

void capture_add_group(Capture *capture, const Part *group) {
  append(capture, (Node){.group = group});
  group_hold(group, 1); // for the graph that the capture will become
}

static void hold_groups(const Graph *graph, int change) {
  for (const Node *node = graph->nodes; node; node = node->next) {
    if (node->group) group_hold(node->group, change);
  }
}

static Status graph_new(void **handle, const char *kind, Node *nodes) {
  Graph *graph = object_new(kind, sizeof *graph);
  graph->nodes = nodes;
  return ANSWER(handle, graph);
}

Status capture_end(void **graph, void *stream) {
  TRY(object_own(stream, "stream"));
  Capture *capture = *stream_capture(stream);
  if (!capture || !pthread_equal(capture->thread, pthread_self())) return misuse("this thread began no capture on the stream");
  *stream_capture(stream) = NULL;
  return graph_new(graph, "graph", capture->first);
}

Status graph_destroy(void *graph) {
  TRY(object_own(graph, "graph"));
  hold_groups(graph, -1);
  object_release(graph);
  return OK;
}

Status executable_create(void **executable, void *graph) {
  TRY(object_own(graph, "graph"));
  comm_check_deadlock(); // it allocates
  hold_groups(graph, 1);
  return graph_new(executable, "executable", ((Graph *)graph)->nodes);
}

Status executable_destroy(void *executable) {
  TRY(object_own(executable, "executable"));
  hold_groups(executable, -1);
  object_release(executable);
  return OK;
}

Status executable_launch(void *executable, void *stream) {
  TRY(object_own(executable, "executable"));
  TRY(object_own(stream, "stream"));
  for (Node *node = ((Graph *)executable)->nodes; node; node = node->next) {
    if (node->group) {
      TRY(group_replay(node->group, stream));
      continue;
    }
    TRY(object_own(node->module, "module"));
    // CUDA runs a kernel in the context that captured it, and HIP under the mask of the stream that replays it.
    bool green = partition_is_green(node->partition) || partition_is_green(partition_of(stream));
    partition_note_work(green ? node->partition : partition_of(stream));
    module_use(node->module, stream_push(stream, memcpy(zeroed(node->kernel->size), node->kernel, node->kernel->size)));
  }
  return OK;
}
