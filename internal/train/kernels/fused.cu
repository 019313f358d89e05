// -mode fused: a team holds a sample in registers from its margin to its share
// of the gradient, so memory is read once. The next sample loads meanwhile.

enum { FUSED_THREADS = 512, HELD = 6 };  // packs of two samples and the gradient, in a thread's 128 registers

struct Sample {
  Pack x[HELD];
  float sign;  // 0 beyond the band's end
};

struct Member {
  const Pack *weights;
  Pack gradient[HELD];
  float bias, slopes, losses;
  int team, lane, packs;

  __device__ __forceinline__ bool holds(int k) const { return lane + k * team < packs; }

  __device__ __forceinline__ void load(Sample &s, const Piece &p, i64 i, i64 end) const {
    const Pack *row = p.row(i) + lane;
#pragma unroll
    for (int k = 0; k < HELD; k++) s.x[k] = i < end && holds(k) ? row[k * team] : Pack{};
    s.sign = i < end ? p.signs[i] : 0;
  }

  __device__ __forceinline__ void learn(const Sample &s) {
    float share = 0;
#pragma unroll
    for (int k = 0; k < HELD; k++)
      if (holds(k)) share += weights[lane + k * team].dot(s.x[k]);
    const Score scored = score(team_sum<FUSED_THREADS>(share, team) + bias, s.sign);
#pragma unroll
    for (int k = 0; k < HELD; k++) gradient[k].add(scored.slope, s.x[k]);
    if (lane == 0 && s.sign != 0) slopes += scored.slope, losses += scored.loss;
  }
};

// A block has one band, whose rows its teams take in turn.
extern "C" __global__ void __launch_bounds__(FUSED_THREADS) fused_gradient(Piece p) {
  extern __shared__ Pack weights[];
  Member m = {weights};
  m.team = (int)p.team, m.lane = threadIdx.x & (m.team - 1), m.packs = (int)(p.width / 4), m.bias = p.weights[p.width];
  const int teams = FUSED_THREADS / m.team, turn = threadIdx.x / m.team;
  const i64 start = p.band_start(blockIdx.x), end = p.band_start(blockIdx.x + 1);

  Sample even, odd;
  m.load(even, p, start + turn, end);
#pragma unroll
  for (int k = threadIdx.x, held = 0; held < HELD; k += FUSED_THREADS, held++)
    if (k < m.packs) weights[k] = ((const Pack *)p.weights)[k];
  __syncthreads();
  for (i64 first = start; first < end; first += 2 * teams) {
    m.load(odd, p, first + teams + turn, end);
    m.learn(even);
    m.load(even, p, first + 2 * teams + turn, end);
    m.learn(odd);
  }

  Pack *partial = (Pack *)p.partial(blockIdx.x);
#pragma unroll
  for (int k = 0; k < HELD; k++) {
    const Pack sum = fold_teams<FUSED_THREADS>(m.gradient[k], m.team);
    if (turn == 0 && m.holds(k)) partial[m.lane + k * m.team] = sum;
  }
  const Pack last = fold_teams<FUSED_THREADS>({m.slopes, m.losses, 0, 0}, m.team);
  if (threadIdx.x == 0) partial[m.packs] = last;
}
