package shardfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/matmul/matmul/internal/format/atomicfile"
	"github.com/matmul/matmul/internal/format/matfile"
	"github.com/matmul/matmul/internal/format/scratch"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch/rpc"
	"github.com/matmul/matmul/internal/shard"
	"github.com/matmul/matmul/matrix"
)

// Output is a file to which each process gives its own blocks, and which appears whole or not at all.
type Output struct {
	Process
	path   string
	matrix matfile.Stored
	// file is nil unless the output is an uncompressed .npy or .safetensors file that this process can write. Any other
	// output is written in order, by the leader, from matrix.Data. That is space, or else the one piece that was given.
	file  *atomicfile.File
	space *scratch.Space
	// to is the file or the space, if this process has one, and layout says where the elements lie in it.
	to     io.WriterAt
	layout matfile.Binary
	// stored counts the elements that this process has put there.
	stored atomic.Int64
	blind  []string

	join  *rpc.Method[invitation, finding]
	put   *rpc.Method[block, bool]
	flush *rpc.Method[bool, int64]
}

// invitation is the leader's file, and the name that decides its format.
type invitation struct {
	File atomicfile.Invitation
	Path string
}

// block is some of a matrix's elements, row after row.
type block struct {
	At       grid.Block
	Elements []byte
}

// NewOutput returns the output of a rows×cols matrix. The leader's path names it. The others give their own, or "".
func NewOutput(p Process, path string, t matrix.Type, rows, cols int) *Output {
	o := &Output{Process: p, path: path, matrix: matfile.Stored{Type: t, Rows: rows, Cols: cols}}
	o.join = rpc.Register(p.Peers, "join the output", o.onJoin)
	o.put = rpc.Register(p.Peers, "put in the output", func(_ context.Context, b block) (bool, error) {
		mem.CollectAfter(len(b.Elements))
		return true, o.store(b, new([]byte))
	})
	o.flush = rpc.Register(p.Peers, "flush the output", func(context.Context, bool) (stored int64, err error) {
		if o.file != nil && !o.leads() {
			err = o.file.Flush()
		}
		return o.stored.Load(), inputerr.Mark(err)
	})
	return o
}

// Create reserves the room, or refuses. If onePiece, all the matrix will come in one [Output.Write], as one piece of the leader's.
func (o *Output) Create(ctx context.Context, onePiece bool) (err error) {
	if !o.leads() {
		return nil
	}
	if matfile.IsPlainBinary(o.path) {
		if err := o.createBinary(ctx); !errors.Is(err, atomicfile.ErrStream) {
			return err
		}
	}
	if onePiece {
		return nil
	}
	o.layout = matfile.Binary{Array: matfile.Plain(o.matrix.Type, o.matrix.Rows, o.matrix.Cols)}
	if o.space, err = scratch.New(o.layout.Bytes()); err != nil {
		return inputerr.Newf("can't write %s: %w", o.path, err)
	}
	o.to, o.matrix.Data = o.space, o.space
	return nil
}

func (o *Output) createBinary(ctx context.Context) (err error) {
	if o.layout, err = o.matrix.Binary(o.path); err == nil {
		o.file, err = atomicfile.Create(o.path, o.layout.Offset+o.layout.Bytes(), o.Count() > 1)
	}
	if err == nil {
		_, err = o.file.WriteAt(o.layout.Header, 0)
	}
	if err != nil {
		return inputerr.Mark(err)
	}
	findings, err := askAll(ctx, o.Process, o.join, invitation{o.file.Invite(), o.path})
	o.blind = blindHosts(findings)
	return err
}

func (o *Output) onJoin(_ context.Context, to invitation) (_ finding, err error) {
	if !o.leads() {
		o.layout, err = o.matrix.Binary(to.Path)
		o.file = atomicfile.Join(to.File, o.path)
	}
	if o.file != nil {
		o.to = o.file
	}
	return finding{Host: o.Host, Found: o.file != nil}, err
}

// Write takes this process's pieces of c, which is the part of the matrix that lies within at.
// What is given as one piece may be kept, and must then stay as it is.
func (o *Output) Write(ctx context.Context, c *shard.Matrix, at grid.Block) error {
	direct := o.to != nil
	if o.leads() && !direct {
		whole := c.Find(grid.Whole(o.matrix.Rows, o.matrix.Cols))
		o.matrix.Data = bytes.NewReader(c.Packed(whole))
		o.stored.Add(int64(whole.Len()))
		return nil
	}
	elements, workers := o.pace(direct)
	chunks := c.Chunks(elements)
	return each(ctx, len(chunks), workers, func() func(int) error {
		var buffer []byte
		return func(index int) error {
			b := block{chunks[index].Plus(at.Rows.From, at.Cols.From), packed(c, chunks[index])}
			if direct {
				return o.store(b, &buffer)
			}
			mem.CollectAfter(len(b.Elements))
			_, err := o.put.Call(ctx, leader, b)
			return err
		}
	})
}

// packed returns a piece's elements without gaps between the rows.
func packed(m *shard.Matrix, p shard.Piece) []byte {
	elements := m.Packed(p)
	if elements == nil {
		for row := p.Rows.From; row < p.Rows.To; row++ {
			elements = append(elements, m.Row(p, row)...)
		}
	}
	return elements
}

func (o *Output) store(b block, buffer *[]byte) error {
	o.stored.Add(int64(b.At.Len()))
	return inputerr.Mark(o.layout.WriteBlock(o.to, b.At, o.layout.Encode(b.Elements, buffer)))
}

// Commit makes the file appear, once every process has its blocks on the disk.
func (o *Output) Commit(ctx context.Context) error {
	if !o.leads() {
		return nil
	}
	counts, err := askAll(ctx, o.Process, o.flush, true)
	if err != nil {
		return err
	}
	var stored int64
	for _, count := range counts {
		stored += count
	}
	switch want := int64(o.matrix.Rows) * int64(o.matrix.Cols); {
	case stored != want:
		return fmt.Errorf("can't write %s: the processes gave %d of its %d elements", o.path, stored, want)
	case o.file != nil:
		return inputerr.Mark(o.file.Commit(ctx))
	}
	return inputerr.Mark(o.matrix.Write(ctx, o.path))
}

// Blind returns, in the leader, the host of each process that would have written the file directly, had it seen it.
func (o *Output) Blind() []string { return o.blind }

// Unlink is for any goroutine that learns, after [Output.Create], that the job is ending: a launcher may kill it before Close.
func (o *Output) Unlink() {
	if o.file != nil {
		o.file.Unlink()
	}
}

// Close leaves nothing behind but a file that was committed. Every process must call it.
func (o *Output) Close() {
	if o.file != nil {
		o.file.Discard()
	}
	if o.space != nil {
		o.space.Close()
	}
}
