package train

import (
	"context"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/host/parallel"
	"github.com/matmul/matmul/internal/intmath"
)

// snapshot is a rank's vectors after a step.
type snapshot struct {
	name                          string
	batch                         int
	previous, own, total, weights []float32
}

// audit is the host's check of one snapshot, with the sums and checksums that are compared across ranks.
type audit struct {
	Name string
	// Fault is empty if the rank's gradient and its update are right.
	Fault  string
	Finite bool
	// Own, Magnitudes and Total have weighted sums over each segment of the gradients.
	Own, Magnitudes, Total []float64
	// Checksums has one for each block of the weights.
	Checksums []uint32
}

func (w *worker) keepForAudit(ctx context.Context, name string, batch int) error {
	s := snapshot{name: name, batch: batch}
	for vector, buffer := range map[*[]float32]gpu.Buffer{&s.previous: w.previous, &s.own: w.own, &s.total: w.total, &s.weights: w.weights} {
		bytes, err := w.read(ctx, buffer)
		if err != nil {
			return err
		}
		*vector = slices.Clone(mem.View[float32](bytes))
	}
	w.snapshots = append(w.snapshots, s)
	return w.sync(ctx)
}

// audit does the rank's part of a step again on the host.
func (r *run) audit(ctx context.Context, rank int, own shard, s snapshot) (audit, error) {
	gradient, err := r.exactGradient(ctx, own, s)
	if err != nil {
		return audit{}, err
	}
	a := audit{Name: s.name, Fault: r.checkUpdate(rank, s)}
	for j, want := range gradient {
		if got := float64(s.own[j]); !want.accepts(got) {
			a.Fault = fmt.Sprintf("its gradient for %s is %.7g, not %.7g", r.nameOf(j), got, want.value)
			break
		}
	}
	a.Finite = !slices.ContainsFunc(slices.Concat(s.own, s.weights), func(x float32) bool { return !finite(float64(x)) })

	// Errors would cancel under factors that repeat. All ranks draw the same ones.
	segments, factors := r.ranks*r.segmentsPerBlock(), rand.New(rand.NewPCG(1, 1))
	a.Own, a.Magnitudes, a.Total = make([]float64, segments), make([]float64, segments), make([]float64, segments)
	for owner := range r.ranks {
		block := r.block(owner)
		for j := block.from; j < block.to; j++ {
			segment, factor := owner*r.segmentsPerBlock()+j%r.segmentsPerBlock(), 1+factors.Float64()
			a.Own[segment] += factor * float64(s.own[j])
			a.Magnitudes[segment] += factor * math.Abs(float64(s.own[j]))
			a.Total[segment] += factor * float64(s.total[j])
		}
		a.Checksums = append(a.Checksums, crc32.ChecksumIEEE(unsafe.Slice((*byte)(unsafe.Pointer(&s.weights[block.from])), block.len()*floatBytes)))
	}
	return a, nil
}

// segmentsPerBlock keeps an audit small, however many features there are.
func (l *layout) segmentsPerBlock() int { return intmath.CeilDiv(256, l.ranks) }

// exactGradient returns the sum over the rank's share of the snapshot's batch.
func (r *run) exactGradient(ctx context.Context, own shard, s snapshot) ([]bounded, error) {
	gradient, relative := make([]bounded, r.width+1), r.sumError()
	var adding sync.Mutex
	for _, p := range own.batches[s.batch] {
		rows := p.positions.len()
		v := r.view(own.bytes[p.bytes.from:], rows)
		err := parallel.For(ctx, rows, max(1<<20/r.width, 32), func() func(from, to int) {
			part := make([]bounded, r.width+1)
			return func(from, to int) {
				clear(part)
				for i := from; i < to; i++ {
					v.addGradient(part, i, s.previous, relative)
				}
				adding.Lock()
				defer adding.Unlock()
				for j := range part {
					gradient[j].add(part[j])
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return gradient, nil
}

func (v pieceView) addGradient(gradient []bounded, i int, weights []float32, relative float64) {
	width, x, sign := len(gradient)-1, v.x[i*v.rowStep:], float64(v.signs[i])
	sum, magnitudes := float64(weights[width]), math.Abs(float64(weights[width]))
	for j, weight := range weights[:width] {
		term := float64(weight) * float64(x[j*v.featureStep])
		sum, magnitudes = sum+term, magnitudes+math.Abs(term)
	}
	slope := boundOf(chanceOfError, marginOf(sum, magnitudes, width), sign, relative)
	slope.value *= -sign
	for j := range width {
		feature := float64(x[j*v.featureStep])
		gradient[j].add(bounded{slope.value * feature, slope.tolerance*math.Abs(feature) + underflow})
	}
	gradient[width].add(slope)
}

// checkUpdate returns what is wrong with the weights that the rank made of the reduced gradient.
func (r *run) checkUpdate(rank int, s snapshot) string {
	const denormal = 0x1p-140
	updated := r.updatedBy(rank)
	for j := updated.from; j < min(updated.to, r.width+1); j++ {
		before := float64(s.previous[j])
		descent, decay := r.job.Rate*float64(s.total[j])/float64(r.batch(s.batch).len()), r.job.Rate*r.job.L2*before
		if j == r.width {
			decay = 0
		}
		want := bounded{before - descent - decay, 8*roundoff*(math.Abs(before)+math.Abs(descent)+math.Abs(decay)) + (1+r.job.Rate)*denormal}
		if got := float64(s.weights[j]); !want.accepts(got) {
			return fmt.Sprintf("its weight for %s is %.7g, not %.7g", r.nameOf(j), got, want.value)
		}
	}
	return ""
}

func (l *layout) nameOf(element int) string {
	if element == l.width {
		return "the bias"
	}
	return fmt.Sprint("feature ", element+1)
}
