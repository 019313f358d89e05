package shardfile

import (
	"cmp"
	"context"

	"github.com/matmul/matmul/internal/format/loss"
	"github.com/matmul/matmul/internal/format/matfile"
	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/disk"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/launch/rpc"
	"github.com/matmul/matmul/internal/shard"
	"github.com/matmul/matmul/matrix"
)

// Input is a file from which each process reads its own blocks.
type Input struct {
	Process
	t matrix.Type
	// path is this process's name for the file, perhaps with an array's, if it has one, and own is the regular file there, if there is one.
	path string
	own  *copyOf
	// array is where the elements lie in own, or nil if they must come from the leader.
	array  *matfile.Array
	mapped []byte

	// Only the leader has these.
	file  *matfile.File
	blind []string

	look   *rpc.Method[offer, finding]
	digest *rpc.Method[bool, digest]
	fetch  *rpc.Method[grid.Block, chunk]
	count  *rpc.Method[losses, bool]
}

// chunk is the elements of a block, as the array holds them.
type chunk struct {
	Array matfile.Array
	Raw   []byte
}

// losses is the counts of a [loss.Tally].
type losses struct{ Vanished, Rounded int64 }

// NewInput returns the input of the given name, whose elements are rounded to t. The leader gives its file, of which
// it has read only the header, and which it closes later. The others give nil, and their own path or "".
func NewInput(p Process, name, path string, file *matfile.File, t matrix.Type) *Input {
	in := &Input{Process: p, t: t, path: path, file: file}
	in.look = rpc.Register(p.Peers, "look at "+name, in.onLook)
	in.digest = rpc.Register(p.Peers, "digest "+name, func(ctx context.Context, _ bool) (digest, error) { return in.own.digest(ctx) })
	in.fetch = rpc.Register(p.Peers, "fetch from "+name, in.onFetch)
	in.count = rpc.Register(p.Peers, "count losses in "+name, func(_ context.Context, l losses) (bool, error) {
		in.file.Lost.Vanished.Add(l.Vanished)
		in.file.Lost.Rounded.Add(l.Rounded)
		return true, nil
	})
	return in
}

// Open finds out who can read the file directly. It refuses processes that have another file than the leader's.
func (in *Input) Open(ctx context.Context) error {
	if !in.leads() {
		return nil
	}
	if in.own = newCopy(in.path, in.file.Opened()); in.own == nil {
		return nil // a pipe is each process's own, so the others mustn't touch theirs
	}
	array, direct := in.file.Array()
	findings, err := askAll(ctx, in.Process, in.look, offer{in.path, array, direct})
	if err != nil {
		return err
	}
	if err := in.compare(ctx, findings); err != nil || !direct {
		return err
	}
	in.blind = blindHosts(findings)
	return inputerr.Mark(in.file.Verify(ctx))
}

// offer is what the leader knows of its file. The path serves for messages in a process that has none of its own.
type offer struct {
	Path   string
	Array  matfile.Array
	Direct bool
}

func (in *Input) onLook(_ context.Context, leaders offer) (finding, error) {
	if !in.leads() {
		in.own = openCopy(matfile.ParseAddress(in.path).Path)
		in.path = cmp.Or(in.path, leaders.Path)
	}
	if in.own == nil {
		return finding{Host: in.Host}, nil
	}
	if leaders.Direct {
		in.array = &leaders.Array
	}
	return finding{in.Host, true, in.own.opened.Size(), disk.Identify(in.own.File)}, nil
}

// Map makes this process's blocks views of the file's mapping, if it can, and reports whether they are.
func (in *Input) Map() bool {
	if in.mapped == nil && in.array != nil {
		in.mapped = in.array.Map(in.own.File, in.t)
	}
	return in.mapped != nil
}

// Load returns this process's blocks. If counted, what they lose adds to the leader's [matfile.File.Lost].
func (in *Input) Load(ctx context.Context, blocks []grid.Block, counted bool) (*shard.Matrix, error) {
	if in.mapped != nil {
		m, whole := &shard.Matrix{Type: in.t, Data: in.mapped, Mapped: true}, shard.Piece{Stride: in.array.Cols}
		for _, b := range blocks {
			m.Pieces = append(m.Pieces, whole.Part(b))
		}
		return m, in.unchanged()
	}
	if in.leads() { // a bad file must be found even if nobody has blocks of it yet
		if _, _, err := in.file.Blocks(ctx, in.t); err != nil {
			return nil, inputerr.Mark(err)
		}
	}
	m := shard.New(in.t, false, blocks)
	elements, workers := in.pace(in.array != nil)
	chunks := m.Chunks(elements)
	lost := &loss.Tally{Precision: in.t.Precision()}
	err := each(ctx, len(chunks), workers, func() func(int) error {
		d := matfile.NewDecoder(in.t, lost)
		return func(index int) error { return in.read(ctx, d, chunks[index].Block, m.Packed(chunks[index])) }
	})
	err = cmp.Or(in.unchanged(), err)
	if l := (losses{lost.Vanished.Load(), lost.Rounded.Load()}); err == nil && counted && l != (losses{}) {
		_, err = in.count.Call(ctx, leader, l)
	}
	return m, err
}

// read fills dst with a block.
func (in *Input) read(ctx context.Context, d *matfile.Decoder, b grid.Block, dst []byte) error {
	if in.array != nil {
		return in.naming(d.Decode(dst, *in.array, b, in.array.In(in.own)))
	}
	c, err := in.fetch.Call(ctx, leader, b)
	if err != nil {
		return err
	}
	mem.CollectAfter(len(c.Raw))
	return in.naming(d.Decode(dst, c.Array, b, func(_ grid.Block, raw []byte) error {
		copy(raw, c.Raw)
		return nil
	}))
}

func (in *Input) onFetch(ctx context.Context, b grid.Block) (chunk, error) {
	array, read, err := in.file.Blocks(ctx, in.t)
	if err != nil {
		return chunk{}, inputerr.Mark(err)
	}
	c := chunk{array, make([]byte, b.Len()*array.Size)}
	mem.CollectAfter(len(c.Raw))
	return c, cmp.Or(in.naming(read(b, c.Raw)), in.unchanged())
}

// unchanged fails if this process reads blocks from its own file, and that has been written to.
func (in *Input) unchanged() error {
	if in.array == nil {
		return nil
	}
	return in.own.unchanged()
}

func (in *Input) naming(err error) error {
	if err == nil {
		return nil
	}
	return inputerr.Mark(source.Naming(in.path, err))
}

// Blind returns, in the leader, the host of each process that would have read the file directly, had it seen it.
func (in *Input) Blind() []string { return in.blind }

// Close releases what this process has opened. Mapped blocks stay valid.
func (in *Input) Close() {
	if in.own != nil && !in.leads() {
		_ = in.own.Close() // it was only read
	}
}
