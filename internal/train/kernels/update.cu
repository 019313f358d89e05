// From the bands' partial gradients to the next weights.

struct Update {
  const float *gradient;
  float *weights, *previous;  // the check reads the weights that a step began with
  i64 width;
  i64 from, to;  // the elements that this rank updates
  float scale, rate, l2, unused;

  __device__ void apply(i64 j, float sum) const {
    if (j > width) return;
    const float weight = previous[j] = weights[j];
    if (j >= from && j < to) weights[j] = weight - rate * (scale * sum + (j < width ? l2 * weight : 0));
  }
};

struct Sum {
  Piece piece;
  float *gradient;
  double *loss;   // of all pieces so far
  i64 continues;  // an earlier piece of the step has begun the gradient
  Update update;  // if it has weights: a rank that is alone needs no further kernel
};

// A block has a team's width of packs, and its teams take the bands in turn.
extern "C" __global__ void __launch_bounds__(THREADS) sum_bands(Sum s) {
  const Piece &p = s.piece;
  const int team = (int)p.team, turn = threadIdx.x / team;
  const i64 k = p.from / 4 + (i64)blockIdx.x * team + (threadIdx.x & (team - 1)), j = 4 * k;
  Pack sum = {};
  if (j < p.to) {
#pragma unroll 4
    for (i64 band = turn; band < p.bands; band += THREADS / team) sum.add(1, ((const Pack *)p.partial(band))[k]);
  }
  sum = fold_teams<THREADS>(sum, team);
  if (turn > 0 || j >= p.to) return;

  if (j == p.width) *s.loss += sum.b, sum.b = 0;
  if (s.continues) sum.add(1, ((const Pack *)s.gradient)[k]);
  ((Pack *)s.gradient)[k] = sum;
  if (s.update.weights) s.update.apply(j, sum.a), s.update.apply(j + 1, sum.b), s.update.apply(j + 2, sum.c), s.update.apply(j + 3, sum.d);
}

struct Scale {
  float *mean;
  const float *sum;
  i64 count;
  float scale, unused;
};

extern "C" __global__ void scale_gradient(Scale s) {
  const i64 j = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (j < s.count) s.mean[j] = s.scale * s.sum[j];
}

extern "C" __global__ void update_weights(Update u) {
  const i64 j = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (j <= u.width) u.apply(j, u.gradient[j]);
}
