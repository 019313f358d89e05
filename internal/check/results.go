package check

import (
	"context"
	"sync"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/launch/rpc"
)

// segment is some neighbouring elements in a row.
type segment struct {
	Row  int
	Cols grid.Span
}

func (s segment) block() grid.Block { return grid.Block{Rows: only(s.Row), Cols: s.Cols} }

// extent returns the smallest block that has all the segments, and how many elements those have.
func extent(segments []segment) (b grid.Block, elements int) {
	for _, s := range segments {
		b.Rows, b.Cols, elements = hull(b.Rows, only(s.Row)), hull(b.Cols, s.Cols), elements+s.Cols.Len()
	}
	return b, elements
}

// results lets questions find the C that they are about. Every process numbers its results alike.
type results struct {
	mutex sync.Mutex
	begun int
	slots map[int]*slot
}

// slot has its result once ready is closed. Another process may ask before that.
type slot struct {
	ready  chan struct{}
	result *result
}

// slot must be called with the mutex held.
func (rs *results) slot(round int) *slot {
	if rs.slots == nil {
		rs.slots = map[int]*slot{}
	}
	if rs.slots[round] == nil {
		rs.slots[round] = &slot{ready: make(chan struct{})}
	}
	return rs.slots[round]
}

func (rs *results) begin(r *result) (round int) {
	rs.mutex.Lock()
	defer rs.mutex.Unlock()
	if r.Peers.Count() > 1 { // all have finished with the one before
		delete(rs.slots, rs.begun-1)
	}
	s := rs.slot(rs.begun)
	s.result = r
	close(s.ready)
	rs.begun++
	return rs.begun - 1
}

func (rs *results) forget(round int) {
	rs.mutex.Lock()
	defer rs.mutex.Unlock()
	delete(rs.slots, round)
}

func (rs *results) await(ctx context.Context, round int) (*result, error) {
	rs.mutex.Lock()
	s := rs.slot(round)
	rs.mutex.Unlock()
	select {
	case <-s.ready:
		return s.result, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// resultQueries reach C and its partial sums.
type resultQueries struct {
	heldOfC  *rpc.Method[int, int]
	segments *query[segmentsRequest]
	kept     *rpc.Method[keptRequest, keptReply]
}

// segmentsRequest asks for some segments of C, one after another.
type segmentsRequest struct {
	Round    int
	Segments []segment
}

func (c *Checker) registerResults() {
	c.heldOfC = rpc.Register(c.Peers, "check.held", func(ctx context.Context, round int) (int, error) {
		r, err := c.results.await(ctx, round)
		if err != nil {
			return 0, err
		}
		return r.c.held(c.Layout.Whole(grid.C)), nil
	})
	c.segments = newQuery(c, "check.segments", func(ctx context.Context, request segmentsRequest, dst []float64) error {
		r, err := c.results.await(ctx, request.Round)
		if err != nil {
			return err
		}
		for _, s := range request.Segments {
			r.c.loadRow(dst, s)
			dst = dst[s.Cols.Len():]
		}
		return nil
	})
	c.kept = rpc.Register(c.Peers, "check.partials", func(ctx context.Context, request keptRequest) (keptReply, error) {
		r, err := c.results.await(ctx, request.Round)
		if err != nil {
			return keptReply{}, err
		}
		return r.copyKept(request), nil
	})
}

func (r *result) fetchSegments(ctx context.Context, segments []segment, dst []float64) error {
	b, _ := extent(segments)
	return r.segments.ask(ctx, r.holders(grid.C, b), segmentsRequest{r.round, segments}, dst)
}

// isWhole reports whether this process holds all of a segment of C.
func (r *result) isWhole(s segment) bool { return !r.isSpread() || r.c.held(s.block()) == s.Cols.Len() }

// loader copies a strip of C to the start of a buffer, and returns that part.
type loader func(buffer []float64, s segment) []float64

// newLoader fetches those of some strips that cross the edge of this process's share.
func (r *result) newLoader(ctx context.Context, strips []segment) (loader, error) {
	var shared []segment
	for _, s := range strips {
		if !r.isWhole(s) {
			shared = append(shared, s)
		}
	}
	fetched := map[segment][]float64{}
	if _, elements := extent(shared); elements > 0 {
		values := make([]float64, elements)
		if err := r.fetchSegments(ctx, shared, values); err != nil {
			return nil, err
		}
		for _, s := range shared {
			fetched[s], values = values[:s.Cols.Len()], values[s.Cols.Len():]
		}
	}
	return func(buffer []float64, s segment) []float64 {
		if copy(buffer, fetched[s]) == 0 {
			r.c.loadRow(buffer, s)
		}
		return buffer[:s.Cols.Len()]
	}, nil
}
