package train

import (
	"context"
	"slices"

	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/internal/launch"
	"github.com/matmul/matmul/internal/units"
)

const (
	floatBytes = 4
	scoreBytes = 8
	// lineBytes is the alignment at which a GPU reads fastest.
	lineBytes = 128
	// maxRows keeps a piece within what one launch can cover.
	maxRows = 1 << 20
	// streamedBytes is a piece large enough for a copy's full speed.
	streamedBytes = 64 << 20
	// overlapBuffers let one piece be copied and one wait while a third is in use.
	overlapBuffers = 3
	// MaxBuckets bounds [Job.Buckets].
	MaxBuckets = 16
)

// layout says which samples a rank has and where they lie. All ranks have the same.
//
// An epoch is cut into batches without regard to the ranks, a batch into a
// share for each rank, and a share into pieces that fit a buffer.
type layout struct {
	Problem
	ranks, batches int
	// width is the features, padded to whole packs. A vector also has the bias's pack,
	// and is padded to length so that each rank can own a block of whole packs.
	width, length int
	kernels       *kernels
	// buckets are the parts of the gradient that are reduced one by one.
	buckets          []span
	pieceRows, bands int
	// buffers is how many pieces the device holds while streaming, or 0 if it holds all.
	buffers int
	// spare is the elements that an algorithm or a separate scaling needs.
	spare int
}

// piece is consecutive samples of one share, followed by their labels.
type piece struct {
	// positions are in the shuffled order, and bytes in the rank's shard.
	positions, bytes span
}

// Fits refuses a problem whose shards the hosts can't hold.
func Fits(ctx context.Context, world *launch.World, p Problem) error {
	const orderAndLossBytes, vectorsOnHost = 24, 32
	return world.Fits(ctx, func(rank int) launch.Need {
		host := (float64(p.Samples)/float64(len(world.Places())) + vectorsOnHost) * (float64(p.Features) + pack) * floatBytes
		if rank == 0 {
			host += float64(p.Samples) * orderAndLossBytes
		}
		return launch.Need{Host: host}
	}, "use fewer samples or features, or more hosts")
}

// newLayout keeps the samples on the devices if the job sets no limit and they fit.
func newLayout(ctx context.Context, world *launch.World, job Job) (*layout, error) {
	l := &layout{Problem: job.Problem, ranks: len(world.Places()), batches: intmath.CeilDiv(job.Samples, job.Batch), width: intmath.RoundUp(job.Features, pack)}
	l.length = intmath.RoundUp(l.width+pack, l.ranks*pack)
	l.pieceRows = min(intmath.CeilDiv(l.batch(0).len(), l.ranks), maxRows)
	l.chooseBuckets(job, world.Places())
	l.kernels = kernelsOf(job.Mode, l.width, len(l.buckets))
	cores := slices.MinFunc(world.Places(), func(a, b launch.Place) int { return a.Info.Cores - b.Info.Cores }).Info.Cores
	l.bands = l.kernels.bands(l.width, max(cores, 1))
	l.bands, l.spare = l.bandsOf(l.pieceRows), l.length
	if job.Algorithm == AllToAll {
		l.spare *= l.ranks
	}

	shard := float64(l.shardBytes(0))
	room, err := world.Room(ctx, func(int) float64 { return shard })
	if err != nil {
		return nil, err
	}
	room -= room / 16 // for the driver and the transport
	if job.Memory == 0 && int64(l.deviceBytes()) <= room {
		return l, nil
	}
	if job.Memory > 0 {
		room = min(room, job.Memory)
	}
	l.buffers = 1
	if job.Mode == Fused {
		l.buffers = overlapBuffers
	}
	l.pieceRows = min(l.pieceRows, max(streamedBytes/l.pieceBytes(1), 1))
	for l.bands = l.bandsOf(l.pieceRows); int64(l.deviceBytes()) > room; l.bands = l.bandsOf(l.pieceRows) {
		if l.pieceRows == 1 {
			remedy := "use fewer features, or fewer ranks on a device"
			if job.Memory > 0 && room == job.Memory {
				remedy = "raise -mem or use fewer features"
			}
			return nil, inputerr.Newf("need %s on each device for %s, but have %s; %s",
				units.Bytes(float64(l.deviceBytes())), units.Count(l.Features, "feature"), units.Bytes(float64(room)), remedy)
		}
		l.pieceRows -= intmath.CeilDiv(l.pieceRows, 8)
	}
	return l, nil
}

// chooseBuckets splits the gradient only if each bucket's AllReduce is limited by bandwidth, and enough arithmetic
// precedes it to hide the extra calls. Ranks that share a device have no link to overlap with, so they get one bucket.
func (l *layout) chooseBuckets(job Job, places []launch.Place) {
	const minGradient, minSamples, maxCount = 256 << 10, 256 << 20, 4
	count, packs := job.Buckets, l.width/pack+1
	linked := l.ranks > 1 && !slices.ContainsFunc(places, func(p launch.Place) bool { return p.Virtual })
	if count == 0 && job.Mode == Fused && linked && !job.ShardUpdate && job.Memory == 0 {
		count = min(l.width*floatBytes/minGradient, l.pieceBytes(l.pieceRows)/minSamples, maxCount)
	}
	count = min(max(count, 1), packs)
	for bucket := range count {
		part := share(packs, count, bucket)
		l.buckets = append(l.buckets, span{part.from * pack, part.to * pack})
	}
}

// batch returns positions of the shuffled order. Sizes differ by one at most: a
// short last batch would move the weights as far as the others, on less evidence.
func (l *layout) batch(batch int) span { return share(l.Samples, l.batches, batch) }

// share returns a rank's positions in a batch.
func (l *layout) share(batch, rank int) span {
	all := l.batch(batch)
	own := share(all.len(), l.ranks, rank)
	return span{all.from + own.from, all.from + own.to}
}

// block returns the elements of a vector that a rank owns under a sharded update.
func (l *layout) block(rank int) span { return share(l.length, l.ranks, rank) }

// bandsOf gives a band at least one row, and enough elements to be worth a partial sum.
func (l *layout) bandsOf(rows int) int { return min(l.bands, rows, rows*l.width/(16<<10)+1) }

func (l *layout) pieceBytes(rows int) int {
	size := rows * (l.width + 1) * floatBytes
	if l.pieceRows*l.width*floatBytes >= 32*lineBytes {
		return intmath.RoundUp(size, lineBytes)
	}
	return intmath.RoundUp(size, pack*floatBytes)
}

// piecesOf returns a rank's pieces, batch by batch. An empty share is one empty piece.
func (l *layout) piecesOf(rank int) [][]piece {
	batches, offset := make([][]piece, l.batches), 0
	for batch := range batches {
		own := l.share(batch, rank)
		for from := own.from; from < own.to || batches[batch] == nil; from += l.pieceRows {
			positions := span{from, min(from+l.pieceRows, own.to)}
			batches[batch] = append(batches[batch], piece{positions, span{offset, offset + l.pieceBytes(positions.len())}})
			offset += l.pieceBytes(positions.len())
		}
	}
	return batches
}

// shardBytes is the size of all of a rank's pieces. No rank has more than rank 0.
func (l *layout) shardBytes(rank int) (size int) {
	for batch := range l.batches {
		rows := l.share(batch, rank).len()
		size += rows/l.pieceRows*l.pieceBytes(l.pieceRows) + l.pieceBytes(rows%l.pieceRows)
	}
	return size
}

// sampleBytes is the device memory for a rank's samples.
func (l *layout) sampleBytes(rank int) int {
	if l.buffers == 0 {
		return l.shardBytes(rank)
	}
	return l.buffers * l.pieceBytes(l.pieceRows)
}

func (l *layout) partialBytes() int { return l.bands * (l.width + pack) * floatBytes }

// deviceBytes is the most that a rank allocates.
func (l *layout) deviceBytes() int {
	const vectors, forTransport, lossBytes = 4, 2, 8
	return l.sampleBytes(0) + ((vectors+forTransport)*l.length+l.spare)*floatBytes + l.partialBytes() + l.pieceRows*scoreBytes + lossBytes
}
