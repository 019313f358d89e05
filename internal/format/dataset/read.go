package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/matmul/matmul/internal/format/matfile"
	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/internal/format/text"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/units"
)

// Read reads a file or a pipe, compressed or not, whose format it tells from the
// content. If ctx ends, so does Read, with the cause. Any other error is a refusal.
func Read(ctx context.Context, path string, o Options) (s *Set, err error) {
	src, err := source.Open(ctx, path)
	if err == nil {
		defer func() { _ = src.Close() }() // it was only read
		defer context.AfterFunc(ctx, src.Interrupt)()
		s, err = read(ctx, src, o)
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), inputerr.Mark(source.Naming(path, err)))
	}
	return s, nil
}

func read(ctx context.Context, src *source.Source, o Options) (*Set, error) {
	if matfile.IsNpy(src) {
		return readNpy(ctx, src, o)
	}
	text, err := text.Open(src)
	switch {
	case err != nil:
		return nil, err
	case len(text.Head) > 0 && matfile.HasBanner(text.Head[0].Text):
		return nil, errors.New("this is a Matrix Market file; save the samples as LIBSVM, CSV or .npy")
	case isLibsvm(text.Head):
		return readLibsvm(ctx, text, o)
	}
	return readCsv(ctx, text, o)
}

// freeMemory is all that can be addressed where the system doesn't tell. Tests replace it.
var freeMemory = func() int64 {
	if free, total := mem.Usage(); total > 0 {
		return free
	}
	return min(1<<46, math.MaxInt)
}

// checkFit refuses a set that the memory can't hold.
func checkFit(samples, features int) error {
	if need, room := 4*float64(samples)*(float64(features)+1), float64(freeMemory()); need > room {
		return fmt.Errorf("%s of %s need %s of host memory, and %s is free",
			units.Count(samples, "sample"), units.Count(features, "feature"), units.Bytes(need), units.Bytes(room))
	}
	return nil
}

// allocate gives s zeros for its samples and features.
func (s *Set) allocate() error {
	if err := checkFit(s.Samples, s.Features); err != nil {
		return err
	}
	s.X, s.Y = floats(s.Samples*s.Features), floats(s.Samples)
	return nil
}

func floats(count int) []float32 { return mem.View[float32](mem.Alloc(4 * count)) }
