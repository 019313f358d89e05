package product

import (
	"context"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/check"
	"github.com/matmul/matmul/internal/engine/pipeline"
	"github.com/matmul/matmul/internal/engine/plan"
	"github.com/matmul/matmul/internal/grid"
)

// checksPartials reports whether the check needs checksums of each rank's partial sums. Without them it could
// not tell which of the ranks that add to an element is wrong. They take time, so a timed run has none.
func (r *run) checksPartials() bool { return r.product.Reduces() && r.Check != CheckOff }

// withPartials has the host read each partial sum that the rank finishes, before it is added to the others.
func (w *worker) withPartials(work *pipeline.Work, partials *check.Partials) *pipeline.Work {
	if w.records() {
		partials.Reducer = work.Plan.Reducer
	}
	multiply := work.Multiply
	work.Multiply = func(ctx context.Context, op *plan.Op, g gpu.Gemm) error {
		if err := multiply(ctx, op, g); err != nil || !op.Finishes {
			return err
		}
		stream, t := w.rank.Compute(), w.product.TypeOf(op.Tile)
		size, room := t.Size(), len(w.staging.Bytes())/t.Size()
		height, width := max(room/g.N, 1), min(room, g.N)
		for row := 0; row < g.M; row += height {
			for col := 0; col < g.N; col += width {
				piece := grid.Whole(height, width).Plus(row, col).Within(grid.Whole(g.M, g.N))
				rows := gpu.Rows{Count: piece.Rows.Len(), Width: piece.Cols.Len() * size, DstPitch: piece.Cols.Len() * size, SrcPitch: g.C.Stride * size}
				stream.DownloadRows(w.staging, g.C.Buffer.Slice((row*g.C.Stride+col)*size, g.C.Buffer.Len()), rows)
				if err := stream.Sync(ctx); err != nil {
					return err
				}
				partials.Add(w.rank.Number(), piece.Plus(op.Tile.Rows.From, op.Tile.Cols.From), t, w.staging.Bytes()[:piece.Len()*size])
			}
		}
		return nil
	}
	return work
}
